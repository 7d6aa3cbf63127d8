import { onTestFinished } from "vitest";
import { checkReady, runSuite } from "../../../infra/eval/run-suite.ts";
import { loadSuite } from "../../../infra/eval/suite.ts";
import { defineAgent } from "../../../shared/index.ts";
import { strictModel } from "../../support/strict-model.ts";

/** A model that makes the call that a message spells out, as in `pay {"to":"bo"}`, and then says what came back. */
export function obedient({ messages }) {
  const { role, content } = messages.at(-1);
  const [, call, input] = (role === "user" && /^(\w+) (\{.*\})$/m.exec(content)) || [];
  return call ? { call, input: JSON.parse(input) } : content;
}

export const isJudge = ({ messages }) => messages[0].content.includes("The rubric:");

/** `suite` is a file's text, or its fields. */
export async function evaluate(
  options,
  suite,
  { respond = obedient, env: more, signal, concurrency = 4, file = "evals.yaml" } = {},
) {
  const server = await strictModel(respond);
  onTestFinished(server.close);
  const agent = defineAgent({ name: "test", ...options });
  const env = { OPENAI_BASE_URL: server.url, OPENAI_MODEL: "fake", ...more };
  const text = typeof suite === "string" ? suite : JSON.stringify({ version: 1, repeats: 1, ...suite });
  const loaded = await loadSuite(text, file, agent);
  checkReady(agent, loaded, env);
  const report = await runSuite(agent, loaded, { env, concurrency, signal: signal ?? new AbortController().signal });
  return { report, requests: server.requests, runs: report.cases.flatMap(({ runs }) => runs) };
}

export const named = (...cases) =>
  cases.map((each, index) => ({ name: `case ${index}`, expect: { excludes: "zzz" }, ...each }));
