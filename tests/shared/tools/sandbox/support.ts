import { expect } from "vitest";
import { DEFAULT_LIMITS } from "../../../../shared/tools/sandbox/limits.ts";
import { runScript } from "../../../../shared/tools/sandbox/sandbox.ts";

export function fileOf(name, data, type = "text/csv") {
  const bytes = Buffer.from(data);
  return { name, type, size: bytes.length, read: async () => bytes };
}

export function run(code, script = {}) {
  const usual = { seed: "seed", nowMs: Date.UTC(2026, 0, 2), tools: ["look", "pay"], files: [], rounds: [] };
  return runScript({ code, ...usual, limits: DEFAULT_LIMITS, signal: new AbortController().signal, ...script });
}

/** What the code returns, as a value. */
export async function resultOf(code, script) {
  const ran = await run(code, script);
  expect(ran.problem ?? ran.kind).toBe("returned");
  return JSON.parse(ran.text);
}

/** The error of each expression, from one run. */
export function errorsOf(expressions, script) {
  const attempts = expressions.map((expression) => `async () => ${expression}`);
  return resultOf(
    `const errors = [];
    for (const attempt of [${attempts}]) errors.push(await attempt().then(() => "no error", (error) => error.message));
    return errors;`,
    script,
  );
}
