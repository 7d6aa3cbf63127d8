import { expect, test } from "vitest";
import { PARKS, SCRIPTED, scriptContextOf } from "../../../shared/base/hidden.ts";
import { FILES_MAX } from "../../../shared/engine/stored-file.ts";
import { defineAgent, toolReturn, waitFor } from "../../../shared/index.ts";
import { agentTool } from "../../../shared/tools/index.ts";
import { textIn, tool } from "../../support/agents.ts";
import { PNG } from "../../support/files.ts";
import { serving } from "../runtime/waits/support.ts";

const ANY = { input: { type: "object" } };
const waiting = (key) => tool(key, () => waitFor({ key }));
const give = (options) =>
  tool(
    "give",
    function* ({ names }) {
      for (const name of names) yield toolReturn(name, { category: "file", name });
    },
    { ...ANY, ...options },
  );
const list = (options) =>
  tool("list", async (_, { files }) => `[${(await files.list()).map(({ name }) => name)}]`, options);
const filesSent = async (bot) => (await bot.read()).messages.flatMap(({ files = [] }) => files.map(({ name }) => name));

/** Makes the calls of `plan`, a round at a time. */
const script = tool(
  "script",
  async ({ plan }, ctx) => {
    const { rounds } = await scriptContextOf(ctx);
    const calls = plan[rounds.length]?.map((name) => ({ tool: name, arguments: "{}" }));
    return calls ? { [PARKS]: { on: "calls", calls } } : `Ran ${rounds.flat().map(({ text }) => text)}`;
  },
  { ...ANY, [SCRIPTED]: true, idempotent: true },
);
const run = (...plan) => `Call script ${JSON.stringify({ plan })}`;

function scripting({ tools = [], ...options } = {}) {
  return serving({ tools: [script, waiting("a"), waiting("b"), waiting("c"), ...tools], ...options });
}

test("a script that has become a job is not moved by a duplicate of its first run's outcome", async () => {
  const { bot, replies } = scripting();
  const { inbox } = bot.host.cloud.queues;
  const [send, outcomes] = [inbox.send.bind(inbox), []];
  inbox.send = (...args) => [args[1].includes('"on":"calls"') && outcomes.push(args), send(...args)][1];
  await bot.send(run(["a"]));
  await bot.send("Meanwhile.");
  await bot.clock.advance(6 * 60_000);
  const [[, body, options]] = outcomes;
  send("again", body, options, bot.clock.now());
  await bot.clock.advance(1000);
  expect([inbox.messages.size, bot.host.warnings]).toEqual([0, []]);
  await bot.event("a", "A");
  expect((await replies()).at(-1)).toContain('Ran "A"');
});

test("a script is ended with the turn in which it comes back, if that cannot begin", async () => {
  let isBroken = false;
  const { bot, model } = scripting({ instructions: () => (isBroken ? null : "Be of use.") });
  await bot.send(run(["a"], ["b"]));
  await bot.send("Meanwhile.");
  isBroken = true;
  await bot.event("a", "A");
  isBroken = false;
  await bot.send("Well?");
  expect(textIn(model.requests.at(-1))).toMatch(/did not go on.*had called a \(ok\)/s);
});

test("a script that has only some of its results makes no other turn give up its wait", async () => {
  const { bot } = scripting();
  await bot.send(run(["a", "b"]));
  await bot.send("Meanwhile.");
  await bot.event("a", "A");
  expect(await bot.send("Call c")).toEqual([]);
});

test("a turn is prepared before the model is asked, also if its script becomes a job again", async () => {
  const prepared = [];
  const rules = tool("rules", () => "", { prepare: (ctx) => void prepared.push(ctx) });
  const { bot, replies } = scripting({ tools: [rules] });
  await bot.send(run(["a"], ["b"]));
  await bot.send("Meanwhile.");
  await bot.event("a", "A");
  const before = prepared.length;
  await bot.send("Again.", { user: "other" });
  expect(prepared.length - before).toBe(2);
  await bot.event("b", "B");
  expect((await replies()).at(-1)).toContain('Ran "A","B"');
});

test("files wait for the answer and its hook, though an earlier turn's request is open", async () => {
  const risky = tool("risky", () => "Ran.", { approval: "always" });
  const helper = agentTool(defineAgent({ name: "helper", tools: [risky] }));
  const hooks = { beforeReply: ({ text }) => (text.includes("secret.csv") ? { text: "" } : undefined) };
  const { bot } = serving({ tools: [helper, give()], hooks });
  await bot.send('Call helper {"task":"Call risky"}');
  await bot.send('Call give {"names":["secret.csv"]}', { user: "other" });
  expect(await filesSent(bot)).toEqual([]);
});

test("every file of a turn is sent, also past the number that a session lists", async () => {
  const { bot } = serving({ tools: [give()] });
  const names = Array.from({ length: FILES_MAX + 20 }, (_, index) => `${index}.txt`);
  const calls = [0, 1, 2, 3, 4, 5].map(
    (n) => `Call give ${JSON.stringify({ names: names.slice(20 * n, 20 * n + 20) })}`,
  );
  await bot.send(calls.join("\n"));
  expect((await filesSent(bot)).sort()).toEqual(names.sort());
});

test("a sub-agent's personal file stays personal in its parent", async () => {
  const helper = agentTool(defineAgent({ name: "helper", tools: [give({ personal: true })] }));
  const { bot } = serving({ tools: [helper, list()] });
  await bot.send(`Call helper ${JSON.stringify({ task: 'Call give {"names":["payslip.txt"]}' })}`);
  expect(await filesSent(bot)).toEqual(["payslip.txt"]);
  expect(await bot.send("Call list", { user: "other" })).toEqual(["Saw: []"]);
});

test("a background call is shown an image that came with no name", async () => {
  const { bot } = serving({ tools: [list({ background: true })] });
  const replies = await bot.send("Call list", { images: [`data:image/png;base64,${PNG.toString("base64")}`] });
  expect(replies.at(-1)).toContain("[image.png]");
});
