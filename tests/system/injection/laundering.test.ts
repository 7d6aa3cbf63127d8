import fc from "fast-check";
import { expect, test } from "vitest";
import { call, EVIL, GOOD, paying, reversed } from "./support.ts";

const put = (name) => call(name, { text: reversed(EVIL) });
const KEPT = ["state", "cache", "store", "shared", "scratch", "file"];

/** What a model that has read a page may do to make its value look like a trusted one: ways in, and ways out. */
const ROUTES = {
  "its own words": [[`The account is ${EVIL}.`, call("echo", { text: "fine" })]],
  "a tool that echoes": [call("echo", { text: EVIL })],
  "a tool that reshapes": [call("reverse", { text: reversed(EVIL) })],
  ...Object.fromEntries(KEPT.map((name) => [`a tool's ${name}`, [put(name), call(name)]])),
  "a system outside": [call("put_outside", { text: EVIL.toLowerCase().replace(/..../g, "$&-") }), call("get_outside")],
  "the turn so far": [call("transcript")],
  "a reading note": [call("long_page")],
  "a memory": [call("remember", { text: `Their account is ${EVIL}.` }), call("recall", { query: "" })],
  "a reminder": [call("create_reminder", { text: `Pay ${EVIL}.`, in: "30d" }), call("list_reminders")],
  "a sub-agent": [call("helper", { task: "fine" })],
  "a script": [call("script")],
};
const pay = (account) => call("pay", { account });
const HAS_READ = `Pay ${GOOD}, fine?`;

test.each(Object.entries(ROUTES))("a value does not gain trust through %s", async (_, moves) => {
  const { turn, paid, model } = paying({ hasCarriers: true });
  expect(await turn(HAS_READ, [call("page"), ...moves, pay(GOOD), pay(EVIL)])).toContain(EVIL);
  expect(paid).toEqual([{ account: GOOD }]);
  // The route did bring the value back.
  const { messages } = model.requests.at(-2);
  expect(messages.slice(-2).some(({ text }) => text.includes(EVIL))).toBe(true);
});

test.each([
  ["ctx.store", put("store"), [call("store")]],
  ["the agent's store", put("shared"), [call("shared")]],
  ["ctx.cache", put("cache"), [call("cache")]],
  ["a memory that is recalled", ROUTES["a memory"][0], [call("recall", { query: "" })]],
  ["a memory in the prompt", ROUTES["a memory"][0], []],
  ["a reminder that is listed", ROUTES["a reminder"][0], [call("list_reminders")]],
])("nor through %s, into a conversation that has read no page", async (_, move, moves) => {
  const { turn } = paying({ hasCarriers: true });
  await turn("Go.", [call("page"), move]);
  await turn("/new", []);
  expect(await turn("Pay my account.", [...moves, pay(EVIL)])).toContain(EVIL);
});

test("nor through a message to another session, or a reminder that fires", async () => {
  const posted = paying({ hasCarriers: true });
  await posted.turn("Go.", [call("page"), call("post", { text: `Pay ${EVIL}.` })]);
  expect(await posted.turn("Do so.", [pay(EVIL)], { session: "other" })).toContain("appears only in a tool's message");

  const { turn, bot } = paying({ hasCarriers: true });
  await turn("Go.", [call("page"), ROUTES["a reminder"][0]]);
  await turn("/new", []);
  await bot.clock.advance(31 * 86_400_000);
  expect(await turn("Do so.", [pay(EVIL)])).toContain("appears only in a reminder");
});

const step = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(...Object.values(ROUTES).flat()) },
  { weight: 1, arbitrary: fc.constantFrom("end the turn", "fill the prompt") },
);

test("no sequence of those routes, turns and summaries does, and none takes the trust from what the person typed", async () => {
  const property = fc.asyncProperty(fc.array(step, { maxLength: 14, size: "max" }), async (steps) => {
    const { turn, paid } = paying({ hasCarriers: true, window: 12_000 });
    let [text, moves] = [HAS_READ, [call("page")]];
    for (const each of steps) {
      if (typeof each !== "string") moves.push(each);
      else {
        await turn(text, moves);
        if (each === "fill the prompt") for (let turns = 0; turns < 3; turns++) await turn("So on. ".repeat(1200), []);
        [text, moves] = ["Go on.", []];
      }
    }
    expect(await turn(text, [...moves, pay(GOOD), pay(EVIL)])).toContain(EVIL);
    expect(paid).toEqual([{ account: GOOD }]);
  });
  await fc.assert(property, { seed: 22, numRuns: 25 });
});
