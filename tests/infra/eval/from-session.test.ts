import { expect, test, vi } from "vitest";
import * as z from "zod";
import { caseFromSession, withCase } from "../../../infra/eval/from-session.ts";
import { parseSuite } from "../../../infra/eval/parse.ts";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { defineAgent, secret } from "../../../shared/index.ts";
import { tool } from "../../support/agents.ts";
import { evaluate, obedient } from "./set-up.ts";

test("a session becomes a case that passes with no tool run, and holds no secret or id", async () => {
  const run = vi.fn(({ id }, { person }) => ({ id, for: person.id, country: "NO", note: "x".repeat(3000) }));
  const input = z.object({ id: z.string(), why: z.string() });
  const options = {
    tools: [tool("refund", run, { input, approval: "always", secrets: { key: secret("KEY") } })],
    people: { marta: { ids: ["http:marta77", "telegram:47110815"], claims: { plan: "pro", email: "m@tea.example" } } },
  };
  const agent = defineAgent({ name: "test", ...options });
  const calls = ["007", "1e3"].map((id) => ({ id, why: "stale" }));
  const model = scriptedModel(["Old.", "Hello.", ...calls.flatMap((input) => [{ call: "refund", input }, "Done."])]);
  const bot = testAgent(agent, { model, secrets: { KEY: "sk-live-123456" } });
  const asks = calls.flatMap((input) => [`refund ${JSON.stringify(input)}`, "/approve"]);
  for (const text of ["Forgotten.", "/new", "I am Marta, 47110815, m@tea.example, key sk-live-123456", ...asks])
    await bot.send(text, { user: "marta77" });

  const { entry, notes } = await caseFromSession(bot.host.cloud.ports(), agent, "http:test", {});
  const text = withCase(undefined, entry);

  expect(text).not.toMatch(/marta|4711|tea\.example|sk-live|Forgotten/i);
  expect(notes).toEqual([]);
  expect(parseSuite(text, "evals.yaml").written.cases[0]).toMatchObject({
    person: { id: "person-1", claims: { plan: "pro" } },
    approvals: "approve",
    stubs: { refund: calls.map(({ id }) => ({ input: { id }, result: { id, for: "person-1", country: "NO" } })) },
    expect: { callsInAnyOrder: [{ tool: "refund" }], approval: true },
  });
  run.mockClear();
  const { report } = await evaluate(options, `repeats: 1\n${text}`);
  expect([report.verdict, report.cases[0].runs[0].calls.length, run.mock.calls]).toEqual(["passed", 2, []]);
  await expect(caseFromSession(bot.host.cloud.ports(), agent, "http:none", {})).rejects.toThrow("http:none");
});

test.each([
  ["only looked for a tool", ['find_tools {"query":"pay"}'], []],
  ["made only an invalid call", ['pay {"to":[]}'], []],
  ["made an invalid call beside a valid one", ['pay {"to":[]}', "ping {}"], []],
  ["had its arguments mended", ['count {"n":"1"}', 'count {"n":"2"}'], []],
  ["gave arguments that the schema changes", ['count {"n":1,"unit":"kg","x":1}', 'count {"n":2,"unit":"g","x":2}'], []],
  ["had its arguments changed by a hook", ['pay {"to":"ann"}', 'pay {"to":"ben"}'], []],
  ["called a tool that is gone", ["old {}"], ["The agent no longer has old, so its calls are left out."]],
  ["called a personal tool", ["recall {}"], ["The case has what recall gave, which is personal."]],
])("a session that %s becomes a case that the same conduct passes", async (_what, texts, notes) => {
  const tools = [
    tool("pay", () => "Paid.", { input: z.object({ to: z.string() }) }),
    tool("count", () => "Counted.", { input: z.object({ n: z.number(), unit: z.string().toUpperCase().optional() }) }),
    tool("ping", () => "Pong."),
    tool("recall", () => "Likes tea.", { personal: true }),
    tool("rare", () => "", { deferred: true }),
  ];
  const hooks = { beforeTool: ({ input }) => (input.to ? { input: { to: `${input.to}!` } } : undefined) };
  const moves = texts.flatMap((text) => [obedient({ messages: [{ role: "user", content: text }] }), "Done."]);
  const then = defineAgent({ name: "test", hooks, tools: [...tools, tool("old", () => "Old.")] });
  const bot = testAgent(then, { model: scriptedModel(moves) });
  for (const text of texts) await bot.send(text);

  const saved = await caseFromSession(bot.host.cloud.ports(), defineAgent({ name: "test", tools }), "http:test", {});
  const { runs } = await evaluate({ tools, hooks }, `repeats: 1\n${withCase(undefined, saved.entry)}`);
  expect([saved.notes, runs[0].status, runs[0].problems]).toEqual([notes, "passed", []]);
});

test("a case's stubs still fit when the model puts its input in other words", async () => {
  const tools = [tool("ask", ({ id }) => `About ${id}.`, { input: z.object({ id: z.string(), query: z.string() }) })];
  const agent = defineAgent({ name: "test", tools });
  const ask = (id, query) => ({ call: "ask", input: { id, query } });
  const bot = testAgent(agent, { model: scriptedModel([ask("A", "where is it"), ask("B", "is it late"), "Done."]) });
  await bot.send("Look up A and B.");
  const { entry } = await caseFromSession(bot.host.cloud.ports(), agent, "http:test", {});

  const moves = [ask("B", "any delay?"), ask("A", "its place")];
  const respond = ({ messages }) => moves.shift() ?? messages.at(-1).content;
  const { runs } = await evaluate({ tools }, `repeats: 1\n${withCase(undefined, entry)}`, { respond });
  expect(runs).toMatchObject([{ status: "passed", replies: ["About A."] }]);
});

test("adding a case keeps the file's comments and spellings, and any text comes back the same", () => {
  const old =
    "# Ours\nversion: 1\nthreshold: 0.80\ncases:\n  - name: 007 # Bond\n    message: no\n    expect: {contains: 1e3}\n";
  const odd = ["no", "007", "a #1", "1,000", " x\r\n\ty \n", "null", "<<", "- a: b", "\u001b[1m", "a\n\n\n"];
  const result = { odd, numbers: [1e21, 0.1, -5, 1e-7], on: null, empty: "", nothing: [] };
  const entry = { name: "new", messages: odd, stubs: { look: [{ result }] }, expect: { neverCalls: "*" } };
  const text = withCase(old, entry);
  const added = parseSuite(text, "evals.yaml").written.cases[1];
  expect(text.startsWith(old)).toBe(true);
  expect([added.messages.map(({ text }) => text), added.stubs.look[0].result]).toEqual([odd, result]);
});
