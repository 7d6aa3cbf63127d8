import { SaxesParser } from "saxes";
import { expect, test } from "vitest";
import { compare, parseSaved } from "../../../infra/eval/compare.ts";
import { toJunit } from "../../../infra/eval/junit.ts";
import { fisher, meanRate, rateOf, signTest } from "../../../infra/eval/statistics.ts";
import { evaluate, named } from "./set-up.ts";

const tally = (passed, failed) => ({ passed, failed });

test("the intervals and tests give the textbook's values", () => {
  expect(rateOf(tally(8, 2))).toEqual({ rate: 0.8, low: expect.closeTo(0.4902, 3), high: expect.closeTo(0.9433, 3) });
  expect(rateOf(tally(5, 0))).toEqual({ rate: 1, low: expect.closeTo(0.5655, 3), high: 1 });
  expect(fisher(tally(3, 1), tally(1, 3))).toBeCloseTo(34 / 70, 9);
  expect(fisher(tally(1, 9), tally(11, 3))).toBeCloseTo(0.002759, 6);
  expect(signTest(1, 9)).toBeCloseTo(22 / 1024, 9);
  expect(signTest(0, 0)).toBe(1);
});

test("more repeats of the same cases neither narrow the total nor weigh on it", () => {
  expect(meanRate([tally(100, 0), tally(0, 2), tally(0, 0)])).toEqual(rateOf(tally(1, 1)));
});

test("a comparison tells a change from noise, and leaves out what is not the same case", () => {
  const run = (cases) => ({
    version: 1,
    cases: cases.map(([name, passed, digest = "d"]) => ({ name, digest, ...tally(passed, 5 - passed) })),
  });
  const before = run([
    ["broke", 5],
    ["wobbles", 5],
    ["edited", 5],
    ["gone", 5],
  ]);
  const { cases, total, leftOut } = compare(
    before,
    run([
      ["broke", 0],
      ["wobbles", 3],
      ["edited", 0, "e"],
      ["new", 0],
    ]),
  );
  expect(cases.map(({ name, isBeyondNoise }) => [name, isBeyondNoise])).toEqual([
    ["broke", true],
    ["wobbles", false],
  ]);
  expect(total).toEqual({ before: 1, after: 0.3, p: expect.closeTo(0.5), isBeyondNoise: false });
  expect(leftOut.map(({ name }) => name)).toEqual(["edited", "new", "gone"]);
  expect(() => parseSaved("{}", "a.json")).toThrow("a.json is not a saved run");
});

test("JUnit is well-formed whatever the model wrote", async () => {
  const cases = named({ name: 'a "<b>" & \u0007', message: "Hi", expect: { contains: "tea" } });
  const { report } = await evaluate({}, { cases }, { respond: () => "a ]]></failure>&x; \u0000\u001b[1m\uffff 🍵" });
  const [parser, tags, texts] = [new SaxesParser(), [], []];
  parser.on("opentag", ({ name }) => tags.push(name));
  parser.on("text", (text) => texts.push(text));
  parser.write(toJunit(report)).close();
  expect(tags).toEqual(["testsuites", "testsuite", "testcase", "failure", "system-out"]);
  expect(texts).toContainEqual(expect.stringMatching(/^a \]\]><\/failure>&x; .* 🍵$/u));
});
