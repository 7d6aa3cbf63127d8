import { expect, test } from "vitest";
import { jsonLogger } from "../../../../shared/aws/logger.ts";
import { heartbeat } from "../../../../shared/index.ts";
import { readTimeline } from "../../../../shared/inspect/timeline.ts";
import { setUp, textIn } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform } from "../../channels/telegram/fake.ts";

const DETAIL = "sk-ab***yz of org-4711, from OPENAI_API_KEY";
const people = { olga: { ids: ["http:olga"], owner: true } };

test.each([400, 401, 402, 403, 404, 413, 429, 500])(
  "after HTTP %i a customer gets a reference, and owners, the trace and the terminal the provider's words",
  async (status) => {
    let isDown = true;
    const { bot, model } = setUp(() => (isDown ? { fail: DETAIL, status } : "Fine."), { people });
    const seen = [];
    await bot.post("Hello.", { user: "cleo", images: [PNG.toString("base64")] });
    await bot.post("/status", { user: "cleo" });
    for (let seconds = 0; seconds < 70; seconds++) {
      await bot.clock.advance(1000);
      if (seconds === 2) await bot.post("/status", { user: "cleo" });
      seen.push(await bot.read());
    }
    const [reference] = /turn_\w+$/.exec(seen.at(-1).messages.findLast(({ error }) => error).text);
    isDown = false;
    await bot.send("What went wrong?", { user: "cleo" });
    expect(JSON.stringify(seen) + textIn(model.requests.at(-1))).not.toMatch(/sk-|org-|OPENAI|HTTP/);

    const { turns } = await readTimeline(bot.host.cloud.ports(), "test", "http:test");
    const told = [
      (await bot.read("olga")).messages[0].text,
      JSON.stringify(turns.find(({ id }) => id === reference)),
      bot.host.warnings.at(-1),
    ];
    for (const text of told) expect([text.includes(DETAIL), text.includes(reference)]).toEqual([true, true]);
  },
);

test("the log has a failure of the account in full, whatever WAKELOOP_LOG says", async () => {
  const { bot } = setUp(() => ({ fail: DETAIL, status: 401 }));
  const [{ cloud }, lines] = [bot.host, []];
  const ports = cloud.ports.bind(cloud);
  cloud.ports = (around) => ({ ...ports(around), ...jsonLogger({}, (line) => lines.push(line)) });
  await bot.send("Hello.");
  expect(lines.join()).toContain(DETAIL);
});

test("an owner is shown the detail in their own chat, and not where others read along", async () => {
  const owners = { ana: { ids: ["telegram:11"], owner: true } };
  const { say, fake } = await chatOn(platform, () => ({ fail: DETAIL, status: 401 }), { people: owners });
  expect(await say("Hello.")).toEqual([expect.stringContaining("org-4711")]);
  await say("Hello.", { place: "group" });
  expect(fake.visible.slice(1).map(({ place, text }) => [place, text.includes("org-4711")])).toEqual([
    ["group", false],
    ["direct", true],
  ]);
});

test("a heartbeat that gives up quotes nobody to its audience", async () => {
  const heartbeats = [heartbeat({ name: "watch", every: "1h", to: "http:team", prompt: "Look." })];
  const { bot } = setUp(() => ({ fail: DETAIL, status: 401 }), { people, heartbeats });
  await bot.clock.advance(7 * 86_400_000);
  const textsOf = async (session) => (await bot.read(session)).messages.map(({ text }) => text);
  expect(await textsOf("team")).toEqual([expect.stringMatching(/^(?!.*org-4711).*E_MODEL_KEY/s)]);
  expect(await textsOf("olga")).toEqual([expect.stringContaining(DETAIL)]);
});
