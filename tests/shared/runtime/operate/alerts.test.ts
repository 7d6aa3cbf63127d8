import { expect, test } from "vitest";
import { addSpend } from "../../../../shared/storage/spend.ts";
import { setUp, textIn } from "../../../support/agents.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform } from "../../channels/telegram/fake.ts";

const REVOKED = { fail: "Incorrect API key, in answer to private-words", status: 401 };
const OWNER = { people: { ana: { ids: ["http:ana"], owner: true } } };
const alertsOf = async (bot) => (await bot.read("ana")).messages.flatMap(({ error }) => error ?? []);

test("a revoked key reaches the owner's chat once, however many meet it, and again a day later", async () => {
  const people = { ana: { ids: ["http:ana", "telegram:11"], owner: true }, bo: { ids: ["telegram:22"] } };
  let isRevoked = true;
  const { bot, fake, model, say } = await chatOn(platform, () => (isRevoked ? REVOKED : "Hello."), { people });
  const toOwner = () => fake.visible.filter(({ chatId }) => Number(chatId) === 11).map(({ text }) => text);
  for (const session of ["`[a](https://example.com)\n", "b", "c"]) {
    await bot.send("Hello.", { session });
    await bot.clock.advance(3_600_000);
  }
  await say("Hello.", { user: "bo" });
  expect(toOwner()).toEqual([
    expect.stringMatching(
      /^E_MODEL_KEY: .*Set a valid one.* http:\?\[a\]\(https:\/\/example.com\)\?, in turn_\w+\. The cause: HTTP 401/,
    ),
  ]);

  await bot.clock.advance(86_400_000);
  await say("Hello.", { user: "bo" });
  expect(toOwner()).toHaveLength(2);
  isRevoked = false;
  await say("Hello.");
  expect(textIn(model.requests.at(-1))).not.toContain("E_MODEL_KEY");
});

test("an owner who met the error is not told twice, and a failure that passes tells nobody", async () => {
  const { bot } = setUp([REVOKED, { fail: "Overloaded" }, "Hello."], OWNER);
  await bot.send("Hello.", { user: "ana" });
  await bot.send("Hello.", { user: "bo" });
  expect(await alertsOf(bot)).toEqual([]);
});

test("the agent's daily limit is news, and a person's own is not", async () => {
  for (const [limits, expected] of [
    [{ tokensPerPersonPerDay: 1 }, []],
    [{ tokensPerDay: 1 }, ["E_DAILY_LIMIT"]],
    [{ tokensPerDay: 1, tokensPerPersonPerDay: 1 }, ["E_DAILY_LIMIT"]],
  ]) {
    const { bot } = setUp(() => "Hello.", { ...OWNER, limits });
    for (const text of ["One.", "Two.", "Three."]) await bot.send(text);
    expect(await alertsOf(bot)).toEqual(expected);
  }
});

test.each([
  [{ tokensPerDay: 12_000 }, "tokensPerDay"],
  [{ tokensPerDay: 400_000, tokensPerTurn: 12_000 }, "tokensPerTurn"],
  // Less is left of the turn, but the day keeps more back for the answer.
  [{ tokensPerDay: 32_000, tokensPerTurn: 12_000, spent: 19_000 }, "tokensPerDay"],
])(
  "a reading that stops short of %j names %s, and is no news of a day used up",
  async ({ spent = 0, ...limits }, name) => {
    const { bot } = setUp(() => "Hello.", { ...OWNER, limits });
    await addSpend(bot.host.cloud.ports(), bot.host.agent, spent);
    const [notice] = await bot.send("word ".repeat(40_000));
    expect(notice).toMatch(new RegExp(`were not read.*limits\\.${name}\\.$`));
    expect(await alertsOf(bot)).toEqual([]);
  },
);

test("a damaged session and an unreadable dead letter are each told once", async () => {
  const { bot } = setUp(() => "Hello.", OWNER);
  await bot.send("Hello.");
  const { table, queues } = bot.host.cloud;
  for (const [pk, log] of table.partitions)
    if (pk.startsWith("log#")) log.get("000000000001").body = Buffer.from("torn");
  queues.work.redrive.to.send("bad", "not JSON", {}, bot.clock.now());
  await bot.post("Again.");
  await bot.clock.advance(3 * 3_600_000);
  expect(await alertsOf(bot)).toEqual(["E_DAMAGED", "E_DEAD_LETTERS"]);
});

test("an alert that cannot be delivered raises no flood", async () => {
  const people = { ana: { ids: ["telegram:11"], owner: true }, bo: { ids: ["telegram:22"] } };
  const { bot, fake, say } = await chatOn(platform, () => "Hello.", { people });
  fake.faults.push(...Array(20).fill("permanent"));
  await say("Hello.", { user: "bo" });
  await bot.clock.advance(3_600_000);
  expect(fake.faults).toHaveLength(18);
});
