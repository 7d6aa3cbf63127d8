import { expect, test, vi } from "vitest";
import * as z from "zod";
import { caseFromSession, withCase } from "../../../infra/eval/from-session.ts";
import { parseSuite } from "../../../infra/eval/parse.ts";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { defineAgent, secret } from "../../../shared/index.ts";
import { tool } from "../../support/agents.ts";
import { evaluate } from "./set-up.ts";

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
