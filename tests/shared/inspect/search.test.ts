import { expect, test } from "vitest";
import { excerptOf, termsOf } from "../../../shared/inspect/matching.ts";
import { searchSessions } from "../../../shared/inspect/search.ts";
import { collect, tool } from "../../support/agents.ts";
import { DAY_MS, serving } from "../runtime/waits/support.ts";
import { seed } from "./seed.ts";
import { counting, damage, portsOf } from "./support.ts";

const stepsOf = ({ bot, agent }, search, recordsMax) =>
  collect(searchSessions(portsOf(bot), agent, search, recordsMax));
const namesOf = async (set, search) => (await stepsOf(set, search)).flatMap(({ found }) => found?.name ?? []);

test.each([
  ["cafe", "Un CAFÉ noir", "CAFÉ"],
  ["café", "a cafe\u0301 here", "cafe\u0301"],
  ["CRÈME", "la creme", "creme"],
  ["退款", "我想申请退款。", "退款"],
  ["退", "😀😀我想退款", "退"],
  ["strasse", "Große Straße 5", "Straße"],
  ["lodz", "z Łódź", "Łódź"],
  ["istanbul", "İSTANBUL'da", "İSTANBUL"],
  ["ΟΔΟΣ", "η οδός μου", "οδός"],
  ["abc123", "订单ＡＢＣ１２３号", "ＡＢＣ１２３"],
  ["환불", "저는 환불을 원해요", "환불"],
  ["don't", "I don’t know", "don’t"],
  ["refund late", "A late\nrefund", "refund"],
  ['"late refund"', "A late\n refund", "late refund"],
  ["a.*(", "is a.*( text", "a.*("],
  ["🎉", "Done 🎉!", "🎉"],
  ['"refund late"', "A late refund", undefined],
  ["refund early", "A late refund", undefined],
  ["a.c", "abc", undefined],
  ["か", "がっこう", undefined],
])("%s in %s marks %s", (search, text, match) => {
  expect(excerptOf(text, termsOf(search))?.[1]).toBe(match);
});

test("an excerpt of a long message is short, and parts no character", () => {
  const excerpt = excerptOf(`${"😀".repeat(50_000)}xneedlex${"😀".repeat(50_000)}`, ["needle"]).join("");
  expect([excerpt.length < 160, excerpt.isWellFormed(), excerpt.includes("xneedlex")]).toEqual([true, true, true]);
});

test("a search finds both sides' words, and nothing that was masked, kept from the chat or forgotten", async () => {
  const mask = ({ text }) => ({ text: text.replace(/\d{8}/g, "[card]") });
  const script = ({ messages }) => (messages.at(-1).role === "user" ? { call: "look" } : "Booked on 87654321.");
  const set = serving({
    script,
    tools: [tool("look", () => "internal")],
    hooks: { onMessage: mask, beforeReply: mask },
  });
  await set.bot.send("Refund 12345678 please", { session: "a", user: "ana" });
  await set.bot.send("Refund my zebra", { session: "b", user: "bo" });
  for (const text of ["12345678", "87654321", "internal"]) expect(await namesOf(set, { text })).toEqual([]);
  const [{ found }] = await stepsOf(set, { text: "[card]", person: "http:ana" });
  expect(found.hits.map(({ who, excerpt }) => `${who} ${excerpt.join("|")}`)).toEqual([
    "http:ana Refund |[card]| please",
    "agent Booked on |[card]|.",
  ]);
  expect(await namesOf(set, { text: "zebra" })).toEqual(["http:b"]);
  await set.forget("http:b");
  await set.bot.clock.advance(1000);
  await set.bot.send("Again.", { session: "b", user: "bo" });
  expect(await namesOf(set, { text: "zebra" })).toEqual([]);
});

test("filters narrow it by channel, person, status and the day on which it was said", async () => {
  const set = serving({
    tools: [tool("pay", () => "", { approval: "always" })],
    people: { ana: { ids: ["http:ana", "slack:U1"] } },
  });
  const [{ bot }, ports] = [set, portsOf(set.bot)];
  const day = () => new Date(bot.clock.now()).toISOString().slice(0, 10);
  const first = day();
  await seed(ports, "slack:C1", "refund", "slack:U1");
  await seed(ports, "http:returns", "refund");
  await bot.clock.advance(2 * DAY_MS);
  await seed(ports, "http:returns", "thanks");
  await bot.clock.advance(1000);
  await bot.send("refund\nCall pay", { session: "asks", user: "bo" });
  for (const [filters, names] of [
    [{}, ["http:asks", "http:returns", "slack:C1"]],
    [{ channel: "slack" }, ["slack:C1"]],
    [{ channel: "sla" }, []],
    [{ person: "ana" }, ["http:returns", "slack:C1"]],
    [{ status: "waiting" }, ["http:asks"]],
    [{ since: day() }, ["http:asks"]],
    [{ since: first, until: first }, ["http:returns", "slack:C1"]],
    [{ text: undefined, since: day(), status: "idle" }, ["http:returns"]],
  ])
    expect(await namesOf(set, { text: "refund", ...filters }), JSON.stringify(filters)).toEqual(names);
});

test.each([
  [{ text: "  " }, /is empty/],
  [{ text: "x".repeat(501) }, /over 500/],
  [{ status: "busy" }, /Use one of idle/],
  [{ since: "2026-02-30" }, /not a day/],
  [{ until: "yesterday" }, /not a day/],
  [{ since: "2026-03-02", until: "2026-03-01" }, /Swap them/],
  [{ person: "nobody" }, /Nobody/],
  [{ after: "2" }, /not the cursor/],
])("bad input is refused with its fix, case %#", (search, error) =>
  expect(stepsOf(serving(), search)).rejects.toThrow(error),
);

test("it reads only as far as it is asked, says what is unread, and goes on from its cursor", async () => {
  const set = serving();
  for (let index = 0; index < 200; index++) await seed(portsOf(set.bot), `http:${index}`, "refund");
  const { ports, taken } = counting(set.bot);
  const [names, search] = [[], { text: "refund" }];
  let last = {};
  for await (last of searchSessions(ports, set.agent, search)) if (names.push(last.found.name) === 20) break;
  expect([last.read, last.unread, taken.items < 200 + 32 * 6]).toEqual([20, 180, true]);
  names.push(...(await namesOf(set, { ...search, after: last.next })));
  expect([names.length, new Set(names).size]).toEqual([200, 200]);
});

test("a session that is too long or damaged is named, and what can be read of it is searched", async () => {
  const set = serving();
  for (const text of ["one", "two", "three"]) await seed(portsOf(set.bot), "http:long", text);
  expect(await stepsOf(set, { text: "three" }, 2)).toMatchObject([{ partlyRead: "http:long" }]);
  damage(set.bot, 2);
  expect(await stepsOf(set, { text: "two" })).toMatchObject([{ partlyRead: "http:long" }]);
  expect(await namesOf(set, { text: "three" })).toEqual(["http:long"]);
});
