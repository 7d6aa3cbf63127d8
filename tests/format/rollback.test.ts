import { describe, expect, test } from "vitest";
import { hash } from "../../shared/storage/keys.ts";
import { folderWith } from "../support/folders.ts";
import { AGENT, calling, sampleAgent } from "./agent.ts";
import { firstRelease } from "./release.ts";
import { loadSample, readSample, shortened, writeSample } from "./sample.ts";
import { playScenes, USING_ADDITIONS } from "./scenes.ts";

const release = await firstRelease();

/** Moves all that one host has stored to another. */
async function handOver(from, to, chats = [{}]) {
  const folder = folderWith();
  writeSample(folder, from, chats);
  await loadSample(readSample(folder), to);
}

describe.skipIf(!release)("the first release, on what this one has stored,", () => {
  async function rolledBack() {
    const [{ host, chats }, old] = [await playScenes(), release.sampleAgent()];
    await handOver(host, old.bot.host, chats);
    await old.ports.table.delete({ pk: `control#${AGENT}#pause`, sk: "pause" });
    return { ...old, chats };
  }
  const storedOf = ({ host }, session) =>
    JSON.stringify(
      [...host.cloud.table.partitions].flatMap(([pk, items]) =>
        pk.includes(hash(`http:${session}`)) ? [...items] : [],
      ),
    );

  test("reads every session that uses nothing new, and goes on with it", async () => {
    const { bot, chats, ran } = await rolledBack();
    const plain = chats.filter(({ session }) => !USING_ADDITIONS.includes(session));
    expect(plain.length).toBeGreaterThan(25);
    for (const { session, messages } of plain)
      expect(shortened((await bot.read(session)).messages), session).toEqual(shortened(messages));

    await bot.clock.advance(1_800_000);
    const lastIn = async (session) => (await bot.read(session)).messages.at(-1).text;
    expect(await lastIn("book")).toMatch(/Read 1\..*Read 6\./s);
    expect(await lastIn("count")).toMatch(/Two, after first with 7/);
    for (const [session, text, answer, user] of [
      ["approval", "/approve", /^Heard/],
      ["stopped", "Hello.", /^Heard: Hello/],
      ["compacted", "Hello.", /^Heard: Hello/],
      ["memory", calling("recall", { query: "tea" }), /Ana drinks oolong tea/, "ana"],
    ]) {
      await bot.post(text, { session, user });
      await bot.clock.advance(1000);
      expect(await lastIn(session), session).toMatch(answer);
    }
    expect(ran).toEqual(["risky"]);
  });

  test("refuses the others by name and leaves them as they are, for this one to go on with", async () => {
    const { bot } = await rolledBack();
    const stored = () => USING_ADDITIONS.map((session) => storedOf(bot, session));
    const before = stored();
    for (const session of USING_ADDITIONS) {
      await expect(bot.read(session), session).rejects.toThrow(/E_FORMAT_NEWER.*Upgrade wakeloop/);
      await bot.post("Meanwhile.", { session });
    }
    await bot.clock.advance(60_000);
    expect(stored()).toEqual(before);

    const { bot: again } = sampleAgent();
    await handOver(bot.host, again.host);
    await again.clock.advance(1_800_000);
    for (const session of USING_ADDITIONS)
      expect(
        (await again.read(session)).messages.map(({ text }) => text),
        session,
      ).toContain("Meanwhile.");
  });
});
