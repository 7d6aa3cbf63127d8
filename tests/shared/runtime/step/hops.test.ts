import { expect, test } from "vitest";
import { submit } from "../../../../shared/runtime/http/request.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { requestTakeover } from "../../../../shared/storage/stop.ts";
import { memory } from "../../../../shared/tools/index.ts";
import { collect, gate, setUp, textIn, tool } from "../../../support/agents.ts";

const SESSION = { agent: "test", session: "http:test" };
const lookUp = tool("lookup", () => "Found.");
const oneCall = ({ messages }) => (messages.at(-1).role === "tool" ? "Done." : { call: "lookup" });

/** Each delivery from a queue and each model request, in order. */
function follow(bot, faultAt = () => undefined) {
  const trail = [];
  bot.host.faultAt = (place) => {
    if (place.action === "receive") trail.push(place.process);
    if (place.action === "ask model") trail.push("model");
    return faultAt(place);
  };
  return trail;
}

test("a turn with one call takes three hops, and one before the model is asked", async () => {
  const stored = [];
  const script = async (request) => {
    stored.push((await bot.read()).messages.map(({ text }) => text));
    return oneCall(request);
  };
  const { bot } = setUp(script, { tools: [lookUp] });
  const trail = follow(bot);
  expect([await bot.send("One."), await bot.send("Two.")]).toEqual([["Done."], ["Done."]]);
  const turn = ["step", "model", "tool lookup", "step", "model"];
  expect(trail).toEqual([...turn, ...turn]);
  expect([stored[0], stored[2]]).toEqual([["One."], ["One.", "Done.", "Two."]]);
});

test.each([
  ["takes no more, and its code runs in the tool function", undefined, ["step", "model"]],
  ["goes by the queue when the tool function cannot be invoked", "error", ["step", "tool", "step", "model"]],
])("memory() %s", async (_how, fault, start) => {
  const remember = { call: "remember", input: { text: "Bo drinks tea." } };
  const { bot, model } = setUp([remember, "Noted.", "Tea."], { tools: [memory()] });
  await bot.send("I drink tea.", { session: "earlier" });
  await bot.clock.advance(60_000);
  const readers = new Set();
  const trail = follow(bot, ({ process, action }) => {
    if (action === "get store") readers.add(process);
    return action === "invoke tool" ? fault : undefined;
  });
  await bot.send("What do I drink?");
  expect(trail.slice(0, trail.indexOf("model") + 1)).toEqual(start);
  expect([textIn(model.requests.at(-1)), [...readers]]).toEqual([expect.stringContaining("Bo drinks tea."), ["tool"]]);
});

test("a step that dies in its first request has its sections again when it comes back", async () => {
  const policy = tool("policy", () => {}, {
    prepare: ({ state }) => state.set("text", "No refunds."),
    promptPosition: "system",
    formatPrompt: ({ state }) => state.get("text"),
  });
  const { bot, model } = setUp(() => (model.requests.length === 1 && bot.crash()) || "Done.", { tools: [policy] });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  expect(model.requests.map(textIn)).toEqual(Array(2).fill("Be of use.\n\nNo refunds.\nGo."));
});

test("a request that keeps killing its step is made three times, and each is counted", async () => {
  const { bot, model } = setUp(() => bot.crash() ?? "Too late.");
  await bot.post("Go.");
  await bot.run();
  const { state } = await new Logs(bot.host.cloud.ports(), "test").load("http:test");
  const records = await collect(new Logs(bot.host.cloud.ports(), "test").records({ ...SESSION, epoch: 1 }, 0));
  const guesses = records.flatMap(({ events }) => events.filter(({ kind }) => kind === "spent"));
  expect([model.requests.length, guesses.length, state.turn]).toEqual([3, 3, undefined]);
});

test.each([
  ["more words", (bot) => bot.post("Two."), 1],
  ["a stop", (bot) => bot.post("/stop"), 0],
  ["a takeover", (bot) => requestTakeover(bot.host.cloud.ports(), "test", "http:test", { kind: "takeover" }), 0],
])("%s behind a message: it lands first, also if that message's step fails", async (_what, follow, requests) => {
  for (let failures of [0, 1]) {
    const { bot, model } = setUp(() => "Done.");
    await bot.post("One.");
    await follow(bot);
    bot.host.faultAt = ({ action }) => (action === "send inbox" && failures-- > 0 ? "error" : undefined);
    await bot.run();
    expect(model.requests).toHaveLength(requests);
  }
});

test.each([2, 3, 30])("a burst of %i is one request", async (size) => {
  const { bot, model } = setUp(["Done."]);
  const texts = Array.from({ length: size }, (_, index) => `Part ${index}.`);
  for (const text of texts) await bot.post(text);
  await bot.run();
  expect(model.requests.map(textIn)).toEqual([expect.stringMatching(new RegExp(texts.join(".*"), "s"))]);
});

test("so are two messages of which the one that is queued first is marked last", async () => {
  const [{ bot, model }, marking] = [setUp(["Done."]), gate()];
  const slow = bot.host.cloud.ports((action, perform) =>
    action === "mark stop" ? marking.opened.then(perform) : perform(),
  );
  const first = submit(slow, SESSION, { text: "One.", images: [] });
  await bot.post("Two.");
  marking.open();
  await first;
  await bot.run();
  expect(model.requests.map(textIn)).toEqual([expect.stringMatching(/One\..*Two\./s)]);
});

test("so are those that gather behind a request", async () => {
  const script = async () => {
    if (model.requests.length === 1) for (const text of ["Two.", "Three.", "Four."]) await bot.post(text);
    return "Done.";
  };
  const { bot, model } = setUp(script);
  await bot.send("One.");
  expect(model.requests.map(textIn)).toEqual(["Be of use.\nOne.", expect.stringMatching(/Two\..*Three\..*Four\./s)]);
});

test.each([
  ["fails", () => Promise.reject(new Error("It is down."))],
  ["hangs", () => new Promise(() => {})],
])("a message is acknowledged and answered while the table %s under its mark", async (_how, mark) => {
  const { bot } = setUp(["Done."]);
  const ports = bot.host.cloud.ports((action, perform) => (action === "mark stop" ? mark() : perform()));
  const acknowledged = submit(ports, SESSION, { text: "Go.", images: [] });
  await bot.clock.advance(2000);
  await acknowledged;
  expect((await bot.read()).messages.at(-1).text).toBe("Done.");
  expect(bot.warnings).toEqual([expect.stringContaining("may be answered apart")]);
});

test("the mark of an old message that was never admitted costs no hop", async () => {
  const { bot } = setUp(["Done."]);
  const lost = bot.host.cloud.ports((action, perform) =>
    action === "send inbox" ? Promise.reject(new Error("It is down.")) : perform(),
  );
  await expect(submit(lost, SESSION, { text: "Lost.", images: [] })).rejects.toThrow("It is down.");
  await bot.clock.advance(5000);
  const trail = follow(bot);
  await bot.send("Go.");
  expect(trail).toEqual(["step", "model"]);
});
