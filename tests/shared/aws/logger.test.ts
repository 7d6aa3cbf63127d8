import { expect, test } from "vitest";
import { jsonLogger } from "../../../shared/aws/logger.ts";
import { warnOf } from "../../../shared/base/logger.ts";
import { secret } from "../../../shared/index.ts";
import { resultOf, setUp, tool } from "../../support/agents.ts";

const fail = () => {
  throw new Error("about private-words\n    at private-words (a.js:1:1)");
};

async function linesOf(env) {
  const tools = [
    tool("broken", fail, { prepare: fail, promptPosition: "system", formatPrompt: fail, on: { ping: fail } }),
    tool("ping", (_, { neural }) => neural.emit("ping"), { mergeContext: true }),
  ];
  const calls = [
    { call: "broken", input: "private-words" },
    { call: "broken" },
    { call: "private-words" },
    { call: "ping" },
  ];
  const refusal = { fail: "No private-words here", status: 400 };
  const { bot } = setUp([calls, "private-words", refusal, refusal], { tools, fallbackModel: { id: "spare" } });
  const { cloud } = bot.host;
  const [lines, ports] = [[], cloud.ports.bind(cloud)];
  const logger = jsonLogger({ WAKELOOP_SECRETS_PATH: "/wakeloop/test/prod", ...env }, (line) => lines.push(line));
  cloud.ports = (around) => ({ ...ports(around), ...logger });
  await bot.send("private-words");
  await bot.send("private-words");
  warnOf(
    logger,
    "It failed.",
    await Promise.resolve()
      .then(fail)
      .catch((error) => error),
  );
  return lines;
}

test("each line is JSON with its session, turn and step, and holds nobody's words", async () => {
  const lines = await linesOf({});
  expect(lines.filter((line) => line.includes("private-words") || line.includes("\n"))).toEqual([]);
  const entries = lines.map((line) => JSON.parse(line));
  const where = { agent: "test/prod", session: "http:test", turn: expect.stringMatching(/^turn_/) };
  const steps = entries.filter(({ message, events }) => message === "step" && events);
  expect(steps).toEqual(steps.map(() => expect.objectContaining({ ...where, step: expect.any(Number) })));
  expect(steps[0]).toMatchObject({ step: 2, input: "message", events: expect.stringContaining("turn-started") });
  expect(entries).toContainEqual(
    expect.objectContaining({ ...where, message: "call", tool: "broken", status: "error", FailedCalls: 1 }),
  );
  const warnings = entries.filter(({ level }) => level === "WARN");
  expect(warnings.slice(0, -1)).toEqual(warnings.slice(0, -1).map(() => expect.objectContaining(where)));
  expect(warnings.at(-1)).toMatchObject({
    error: "Error",
    stack: expect.arrayContaining([expect.stringContaining("logger.test")]),
  });

  const measured = entries.filter(({ _aws }) => _aws);
  for (const { _aws, ...fields } of measured) {
    const [{ Namespace, Dimensions, Metrics }] = _aws.CloudWatchMetrics;
    expect([Namespace, Dimensions, typeof _aws.Timestamp]).toEqual(["Wakeloop", [["agent"]], "number"]);
    for (const { Name } of Metrics) expect(fields[Name]).toBeGreaterThan(0);
  }
  expect([
    measured.filter(({ Tokens }) => Tokens).length,
    measured.filter(({ FailedTurns }) => FailedTurns).length,
  ]).toEqual([2, 1]);
});

test("verbose adds what providers and tools said", async () => {
  const quoting = (await linesOf({ WAKELOOP_LOG: "verbose" })).filter((line) => line.includes("private-words"));
  const kinds = quoting.map(
    (line) => /prepare|section|handler|goes on|ended|It failed/.exec(JSON.parse(line).message)[0],
  );
  expect(new Set(kinds).size).toBe(6);
});

test.each([
  ["its result", (_, { secrets }) => `GET /?key=${encodeURIComponent(secrets.key)} ${JSON.stringify(secrets)}`],
  ["its error", (_, { secrets }) => Promise.reject(new Error("Refused", { cause: new Error(secrets.key) }))],
])("a tool's secret is kept out of %s", async (_what, run) => {
  const leaky = tool("leaky", run, { secrets: { key: secret("KEY") } });
  expect(await resultOf(leaky, {}, { secrets: { KEY: 'hunter/2"hunter' } })).toMatch(/^(?!.*hunter).*\[secret\]/s);
});
