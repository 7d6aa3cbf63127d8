import { expect, onTestFinished, test, vi } from "vitest";
import { leadIn } from "../../../shared/base/text/diff-place.ts";
import { fold } from "../../../shared/engine/fold.ts";
import { NEW_SESSION } from "../../../shared/engine/state.ts";
import { defineAgent, toolReturn } from "../../../shared/index.ts";
import { readOutput } from "../../../shared/inspect/output.ts";
import { readPrompt } from "../../../shared/inspect/prompt.ts";
import { writeCheckpoint } from "../../../shared/storage/checkpoint.ts";
import { checkpointKey, recordKey } from "../../../shared/storage/keys.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { Random } from "../../simulation/random.ts";
import { setUp, tool } from "../../support/agents.ts";
import { failing, reply, setUpRaw } from "../runtime/step/raw-model.ts";
import { allPages, damage, PNG, portsOf, SESSION, spansOf, timelineOf } from "./support.ts";

vi.mock("../../../shared/base/text/diff-place.ts", { spy: true });

const POSITIONS = ["system", "before-history", "before-input", "after-input"];

async function requestsOf(bot) {
  const pages = await allPages((before) => timelineOf(bot, { before }));
  return spansOf(
    pages.flatMap(({ turns }) => turns),
    "model",
  );
}

const promptAt = (bot, address, agent = bot.host.agent) => readPrompt(portsOf(bot), agent, SESSION, address);

/** Gives a function that puts the session's checkpoint at a record of its past, or with 0 removes it. */
async function checkpointMover(bot) {
  const [ports, ref, states] = [portsOf(bot), { agent: "test", session: SESSION, epoch: 1 }, [NEW_SESSION]];
  for await (const record of new Logs(ports, "test").records(ref, 0)) states.push(fold(states.at(-1), [record]));
  return async (seq) =>
    seq === 0
      ? ports.table.delete(checkpointKey(ref))
      : writeCheckpoint(ports, ref, states[seq], (await ports.table.get(recordKey(ref, seq))).attempt);
}

/** What the model was given, as `[role, text, images]` for each message. */
function received({ tools, system, messages }) {
  const reasoning = ({ opaque }) => (opaque ? [["reasoning", JSON.stringify(opaque.fields), 0]] : []);
  return [
    ...tools.map((spec) => ["definition", JSON.stringify(spec), 0]),
    ["system", system, 0],
    ...messages.flatMap(({ calls = [], ...message }) => [
      ...reasoning(message),
      ["user", message.context ?? "", 0],
      [message.role, message.text, message.images?.length ?? 0],
      ...calls.flatMap((call) => [...reasoning(call), ["call", call.arguments, 0]]),
      ...calls.map((call) => ["tool", call.result, 0]),
    ]),
  ].filter(([role, text]) => text !== "" || role === "call");
}

function joined(segments) {
  const messages = [];
  for (const { message, role, text, images = [] } of segments) {
    const [, before, count] = messages[message] ?? [role, "", 0];
    messages[message] = [role, before + text, count + images.length];
  }
  return messages;
}

const files = (count, lines) =>
  function* () {
    for (let index = 0; index < count; index++)
      yield toolReturn(`line of file ${index} 中😀\n`.repeat(lines), { category: "map", summary: `file ${index}` });
    return "That was all.";
  };

async function converse(seed) {
  const random = new Random(seed);
  const tools = [
    tool("plain", () => toolReturn("word ".repeat(random.pick([1, 900, 9000])), { summary: "words" })),
    tool("files", files(12, 170)),
    tool("later", files(random.pick([1, 4]), 300), { background: true }),
    tool("guarded", () => "Done.", { approval: "always" }),
    tool("pin", (_input, { state }) => state.set("pin", random.hex(12)), {
      promptPosition: POSITIONS,
      prepare: ({ state }) => state.set("prepared", random.hex(6)),
      formatPrompt: ({ position, state }) => `${position} ${state.get("pin")} ${state.get("prepared")}`,
    }),
    tool("fixed", () => "", { promptPosition: POSITIONS, formatPrompt: () => "Always here." }),
  ];
  const call = () => ({
    providerId: "",
    tool: random.pick([...tools.map(({ name }) => name), "no such tool"]),
    arguments: random.pick(["{}", "{}", "", JSON.stringify({ text: "x".repeat(400) })]),
    opaque: random.chance(0.1) ? { provider: "p", fields: { signature: "s" } } : undefined,
  });
  const respond = async ({ purpose }) => {
    // So that reads side by side come back in any order.
    for (let ticks = random.below(20); ticks > 0; ticks--) await undefined;
    if (random.chance(0.1)) {
      const kind = random.pick(["busy", "busy", "busy", "garbled", "overflow", "state", "refused"]);
      return failing(kind, { wasStarted: random.chance(0.5) });
    }
    const usage = { inputTokens: random.pick([0, 1000, 1000, 5000]), outputTokens: 9 };
    if (purpose !== "ask") return reply(`${random.hex(6)} note\n`.repeat(random.pick([1, 220, 220])), { usage });
    if (random.chance(0.1)) await bot.post("And this.");
    if (random.chance(0.55)) return reply(random.pick(["Fine.", "Fine.", ""]), { usage });
    const opaque = random.chance(0.3) ? { provider: "p", fields: { z: 1, a: [2] } } : undefined;
    return reply(random.pick(["", "Let me see."]), {
      calls: Array.from({ length: 1 + random.below(3) }, call),
      opaque,
    });
  };
  const { bot, requests } = setUpRaw(respond, {
    instructions: random.pick(["Be of use.", ""]),
    tools,
    readParallel: random.pick([1, 3]),
    fallbackModel: { id: "spare", contextTokens: 6000 },
    ...(random.chance(0.3) && { readingModel: { id: "reader", contextTokens: 5000 } }),
  });
  for (let turn = 0; turn < 10; turn++) {
    const text = random.pick([
      "Hi.",
      "Hi.",
      "talk ".repeat(1500),
      "talk ".repeat(1500),
      "long line\n".repeat(3000),
      "/new",
    ]);
    await bot.send(text, { images: text !== "/new" && random.chance(0.2) ? [PNG] : undefined });
    if ((await bot.read()).status === "waiting") await bot.send(random.pick(["/approve", "/approve", "/deny"]));
  }
  return { bot, requests };
}

test("every request of any conversation is rebuilt exactly as the model received it", async () => {
  const reached = new Set();
  for (let seed = 1; seed <= 6; seed++) {
    const { bot, requests } = await converse(seed);
    const spans = await requestsOf(bot);
    const rebuilt = [];
    const moveCheckpoint = await checkpointMover(bot);
    for (const [index, { address, purpose }] of spans.entries()) {
      // To fold every one from record 1 would take quadratic time, so most begin at a checkpoint a few records back.
      await moveCheckpoint(index % 25 === 0 ? 0 : Math.max(0, Number.parseInt(address, 10) - 1 - (index % 5)));
      const view = await promptAt(bot, address);
      expect(view.isExact, `seed ${seed}, request ${address}`).toBe(true);
      rebuilt.push(JSON.stringify([view.purpose, view.role, joined(view.segments)]));
      const isParallel =
        spans.filter((other) => Number.parseInt(other.address, 10) === Number.parseInt(address, 10)).length > 1;
      const marks = [
        view.role,
        `${isParallel ? "parallel " : ""}${purpose}`,
        view.failure && (view.usage ? "paid failure" : "free failure"),
        ...view.segments.flatMap(({ source, position, role, images, isCollapsed, text }) => [
          position ?? source,
          role === "reasoning" && role,
          images && "image",
          isCollapsed && "collapsed",
          source === "guidance" && /condensing|background call|That message/.exec(text)?.[0],
        ]),
      ];
      for (const mark of marks) if (mark) reached.add(mark);
    }
    const sent = requests.map((request) => JSON.stringify([request.purpose, request.role, received(request)]));
    expect(rebuilt.sort(), `seed ${seed}`).toEqual(sent.sort());
  }
  expect([...reached].sort()).toEqual(
    [
      ...["model", "fallbackModel", "readingModel", "ask", "read", "parallel read", "compact", ...POSITIONS],
      ...["paid failure", "free failure", "reasoning", "image", "collapsed", "condensing", "background call"],
      ...["That message", "instructions", "guidance", "summary", "history", "input", "tool-call", "tool-result"],
      ...["notes", "batch", "tool-definition"],
    ].sort(),
  );
});

test("each segment names where it came from, and a collapsed result opens", async () => {
  const pin = tool("pin", () => "", { promptPosition: ["system", "after-input"], formatPrompt: () => "Pinned." });
  const { bot } = setUp([{ call: "files" }, "Read.", "Again."], { tools: [tool("files", files(2, 1)), pin] });
  await bot.send("Read them.");
  await bot.send("And now?");
  const view = await promptAt(bot, (await requestsOf(bot)).at(-1).address);
  expect(view).toMatchObject({ purpose: "ask", isExact: true, windowTokens: 8000, isEstimate: true });
  expect(view.estimatedTokens).toBe(view.usage.inputTokens);
  expect(view.segments.filter(({ role }) => role !== "definition")).toMatchObject([
    { role: "system", source: "instructions", text: "Be of use.\n\n" },
    { role: "system", source: "section", tool: "pin", position: "system", text: "Pinned.", tokens: 2 },
    { role: "user", source: "guidance", text: expect.stringMatching(/^\[Sent on/), isPast: true },
    { role: "user", source: "history", text: "Read them.", isPast: true },
    { role: "call", source: "tool-call", tool: "files", text: "{}" },
    { role: "tool", source: "tool-result", isCollapsed: true, text: expect.stringContaining("file 0\n\nfile 1") },
    { role: "assistant", source: "history", text: "Read." },
    { role: "user", source: "guidance" },
    { role: "user", source: "input", text: "And now?" },
    { role: "user", source: "section", tool: "pin", position: "after-input" },
  ]);
  const { callId } = view.segments.find(({ isCollapsed }) => isCollapsed);
  const { pieces } = await readOutput(portsOf(bot), "test", SESSION, callId, { summary: "file 1" });
  expect(pieces).toMatchObject([{ kind: "chunk", summary: "file 1", text: "line of file 1 中😀\n" }]);
});

test("a large output opens by pages that add up to all of it, and bad requests for it are explained", async () => {
  const texts = ["😀".repeat(200_001), ...Array.from({ length: 700 }, (_, index) => `value ${index}\n`)];
  const { bot } = setUp([{ call: "big" }, "Done."], {
    tools: [
      tool("big", function* () {
        yield* texts;
      }),
    ],
  });
  await bot.send("Go.");
  const [{ callId }] = spansOf((await timelineOf(bot)).turns, "tool");
  const read = (options, id = callId) => readOutput(portsOf(bot), "test", SESSION, id, options);
  const pages = [await read()];
  while (pages.at(-1).next !== undefined) pages.push(await read({ from: pages.at(-1).next }));
  const shown = pages.map(({ pieces }) => pieces.map(({ text }) => text).join(""));
  expect(shown.join("")).toBe(texts.join(""));
  expect(shown.every((text) => text.length <= 65_536 && text.isWellFormed())).toBe(true);
  await expect(read({ from: -1 })).rejects.toThrow("E_BAD_OFFSET");
  await expect(read({ summary: "none" })).rejects.toThrow("No value has the summary");
  await expect(read({}, "")).rejects.toThrow("E_NO_OUTPUT");
});

test("after a change to the agent's code, the prompt is shown with a warning, or its absence is explained", async () => {
  const { bot } = setUp(() => "Heard.");
  for (let turn = 0; turn < 5; turn++) await bot.send("talk ".repeat(1500));
  const spans = await requestsOf(bot);
  const changed = defineAgent({ name: "test", instructions: "Be brief.", model: { contextTokens: 100_000 } });
  const view = await promptAt(bot, spans[0].address, changed);
  expect(view).toMatchObject({ isExact: false, warning: expect.stringContaining("may differ") });
  expect(view.segments[0].text).toBe("Be brief.");
  const { address } = spans.find(({ purpose }) => purpose === "compact");
  await expect(promptAt(bot, address, changed)).rejects.toThrow("E_PROMPT_CHANGED");
});

test("damage costs only the prompts that are folded through it, and a bad address is explained", async () => {
  const { bot } = setUp(() => "Heard.");
  for (let turn = 0; turn < 55; turn++) await bot.send("Hi.");
  const addresses = (await requestsOf(bot)).map(({ address }) => address);
  damage(bot, 5);
  expect((await promptAt(bot, addresses[0])).isExact).toBe(true);
  await expect(promptAt(bot, addresses[10])).rejects.toThrow(/without record 5.*Restore it/);
  expect((await promptAt(bot, addresses.at(-1))).isExact).toBe(true);
  await expect(promptAt(bot, "1.0")).rejects.toThrow("E_NO_REQUEST");
  await expect(promptAt(bot, "9999.0")).rejects.toThrow("E_NO_REQUEST");
  await expect(promptAt(bot, "-1")).rejects.toThrow("E_BAD_ADDRESS");
});

test("the request that follows a crash is rebuilt, and the one that was lost has no address", async () => {
  const { bot } = setUpRaw((_request, count) => {
    if (count === 1) bot.crash();
    return reply("Heard.");
  });
  await bot.send("Hi.");
  const [lost, made] = await requestsOf(bot);
  expect([lost.address, lost.failure]).toEqual([undefined, expect.stringContaining("lost in a crash")]);
  expect((await promptAt(bot, made.address)).isExact).toBe(true);
});

test.each([true, false])(
  "batches of a split diff are rebuilt exactly (sent with their places: %s)",
  async (isPlaced) => {
    const diff = `--- /dev/null\n+++ b/a\n@@ -0,0 +1,5000 @@\n${"+a line\n".repeat(5000)}`;
    const tools = [tool("diff", () => toolReturn(diff, { category: "map" }))];
    const { bot } = setUp([{ call: "diff" }, "Done."], { tools });
    onTestFinished(() => leadIn.mockReset());
    if (!isPlaced) leadIn.mockReturnValue("");
    await bot.send("Go.");
    leadIn.mockReset();
    const views = await Promise.all((await requestsOf(bot)).map(({ address }) => promptAt(bot, address)));
    expect(views.filter(({ purpose }) => purpose === "read").length).toBeGreaterThan(2);
    expect(views.filter(({ isExact }) => !isExact)).toEqual([]);
    expect(JSON.stringify(views).includes("The diff of a goes on")).toBe(isPlaced);
  },
);
