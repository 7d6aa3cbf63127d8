import { describe, expect, test, vi } from "vitest";
import { defineAgent, heartbeat } from "../../../../shared/index.ts";
import { requestStop } from "../../../../shared/storage/stop.ts";
import { gate, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";

// What one person in a shared session can and cannot do to another's work.

const people = {
  olga: { ids: ["http:olga"], owner: true },
  boss: { ids: ["http:boss"] },
  ana: { ids: ["http:ana", "http:ana2"] },
};
const echo = ({ messages }) => {
  const { role, text } = messages.at(-1);
  return role === "user" && text.startsWith("Call ") ? { call: text.slice(5) } : `Heard: ${text}`;
};
const repliesOf = async (bot, session) =>
  (await bot.read(session)).messages.flatMap(({ role, text }) => (role === "assistant" ? text : []));

describe("an open approval", () => {
  async function asked(options = { approvers: ["boss"] }) {
    const run = vi.fn(() => "Paid.");
    const { bot } = setUp(echo, { tools: [tool("pay", run, { approval: "always", ...options })], people });
    await bot.send("Call pay", { user: "ana" });
    return { bot, run };
  }

  test("says whose reply ends it", async () => {
    const [request] = await repliesOf((await asked()).bot);
    expect(request).toMatch(/Any other reply from whoever asked or may answer cancels\.$/);
  });

  test("outlasts a bystander's messages, which are answered after it", async () => {
    const { bot, run } = await asked();
    expect(await bot.send("Lunch?", { user: "bo" })).toEqual([expect.stringContaining("will answer you once")]);
    expect(await bot.send("Anyone?", { user: "bo" })).toEqual([]);
    expect(await bot.send("/approve", { user: "boss" })).toEqual(["Heard: Paid.", "Heard: Anyone?"]);
    expect(run).toHaveBeenCalledOnce();
  });

  describe.each(["Never mind.", "/stop", "/new", "/deny"])("after %s", (text) => {
    test.each([
      ["bo", "waiting"],
      ["olga", "waiting"],
      ["boss", "idle"],
      ["ana2", text === "/deny" ? "waiting" : "idle"],
    ])("from %s leaves the session %s", async (user, status) => {
      const { bot, run } = await asked();
      await bot.send(text, { user });
      expect((await bot.read()).status).toBe(status);
      await bot.send("/approve", { user: "boss" });
      expect(run).toHaveBeenCalledTimes(Number(status === "waiting"));
    });
  });

  test("stays when a bystander stops their own waiting message", async () => {
    const { bot } = await asked();
    await bot.send("Lunch?", { user: "bo" });
    expect(await bot.send("/stop", { user: "bo" })).toEqual([expect.stringContaining("not yours to end")]);
    expect(await bot.send("/approve", { user: "boss" })).toEqual(["Heard: Paid."]);
  });

  test("ends at its timeout or by the operator, and then those who waited are answered", async () => {
    const { bot } = await asked({ approvers: ["boss"], approvalTimeoutSeconds: 600 });
    await bot.send("Lunch?", { user: "bo" });
    await bot.clock.advance(700_000);
    expect((await repliesOf(bot)).slice(-2)).toEqual([expect.stringContaining("expired"), "Heard: Lunch?"]);
    await bot.send("Call pay", { user: "ana" });
    await requestStop(bot.host.cloud.ports(), "test", "http:test");
    await bot.run();
    expect((await bot.read()).status).toBe("idle");
  });

  test("is answered by the approvers that the agent has then", async () => {
    const { bot, run } = await asked();
    const tools = [tool("pay", run, { approval: "always", approvers: ["chief"] })];
    bot.host.agent = defineAgent({ name: "test", tools, people: { chief: people.boss, boss: { ids: ["http:new"] } } });
    expect(await bot.send("/approve", { user: "new" })).toEqual([expect.stringContaining("not yours")]);
    expect(await bot.send("/approve", { user: "boss" })).toEqual(["Heard: Paid."]);
  });

  test("that nobody could answer holds nobody up", async () => {
    const heartbeats = [heartbeat({ name: "beat", every: "1h", to: "http:test", prompt: "Look." })];
    const tools = [tool("pay", () => "Paid.", { approval: "always" })];
    const { bot } = setUp([{ call: "pay" }, "Hello."], { tools, heartbeats });
    await bot.fire("beat");
    expect((await bot.read()).status).toBe("waiting");
    expect((await bot.send("Hello?", { user: "bo" })).at(-1)).toBe("Hello.");
  });
});

describe("/stop", () => {
  const untilAborted = (_input, { signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));

  test.each([
    ["/stop", "ana2", "Stopped.", ["Heard: From bo."]],
    ["/stop", "bo", "Stopped.", ["Heard: From ana."]],
    ["/new", "ana", "Started a new conversation.", ["Heard: From bo."]],
  ])("as %s from %s ends the turn and their own messages, and no one else's", async (text, user, notice, answers) => {
    const { bot } = setUp(echo, { tools: [tool("slow", untilAborted)], people });
    await bot.post("Call slow", { user: "ana" });
    await bot.clock.advance(100);
    for (const name of ["bo", "ana"]) await bot.post(`From ${name}.`, { user: name });
    await bot.post(text, { user });
    await bot.clock.advance(5000);
    expect(await repliesOf(bot)).toEqual([notice, ...answers]);
  });

  test("leaves another person's background call running", async () => {
    const work = gate();
    const tools = [
      tool("mine", untilAborted, { background: true }),
      tool("theirs", () => work.opened.then(() => "Built."), { background: true }),
    ];
    const { bot, model } = setUp(echo, { tools, people });
    for (const [text, user] of [
      ["Call theirs", "bo"],
      ["Call mine", "ana"],
      ["/stop", "ana"],
    ]) {
      await bot.post(text, { user });
      await bot.clock.advance(2000);
    }
    expect((await bot.read()).progress).toBe("theirs running in the background");
    work.open();
    await bot.run();
    expect((await repliesOf(bot)).at(-1)).toMatch(/Built\.$/);
    expect(textIn(model.requests.at(-1))).toMatch(/mine .* has ended.*stopped/s);
    expect(resultsIn(model.requests.at(-1))).toHaveLength(2);
  });

  test.each([
    ["bo", false, 2],
    ["bo", true, 2],
    ["ana", true, 0],
  ])("from ana leaves of %s's tool messages, known here: %s, so many answered: %i", async (user, isKnown, answered) => {
    const work = gate();
    const tell = async (_input, { neural }) => {
      await work.opened;
      for (const text of ["One.", "Two."]) neural.send("http:ops", text);
    };
    const { bot, model } = setUp(echo, { tools: [tool("tell", tell, { mergeContext: true })], people });
    if (isKnown) await bot.send("Hello.", { user, session: "ops" });
    await bot.post("Call tell", { user });
    await bot.clock.advance(500);
    await bot.post("/stop", { user: "ana", session: "ops" });
    await bot.clock.advance(500);
    work.open();
    await bot.run();
    expect(["One.", "Two."].filter((text) => model.requests.map(textIn).join().includes(text))).toHaveLength(answered);
  });
});
