import { describe, expect, test } from "vitest";
import { hash } from "../../shared/storage/keys.ts";
import { sendToInbox } from "../../shared/storage/queue/send.ts";
import { textIn } from "../support/agents.ts";
import { PNG } from "../support/files.ts";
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
      ["held", "Hello.", /^Heard: Hello/],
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

describe.skipIf(!release)("attachments that the first release has taken", () => {
  const attachments = ["notes.txt", "photo.png"].map((name) => ({ name, ref: name }));
  const download = async (ref) => new Response(ref === "photo.png" ? PNG : "The file's text.");
  const incoming = { kind: "message", id: "1", conversation: "a", sender: { id: "bo" }, text: "Look.", target: "a" };

  test.each(["incoming", "call", "outcome"])("open after an upgrade that finds the %s queued", async (kind) => {
    const [old, { bot, model, sent }] = [release.sampleAgent(), sampleAgent()];
    const held = [];
    for (const each of [old.bot, bot]) each.host.couriers.chat.download = download;
    for (const queue of Object.values(old.bot.host.cloud.queues)) {
      const send = queue.send.bind(queue);
      queue.send = (...args) => (args[1].includes(`"kind":"${kind}"`) ? held.push(() => send(...args)) : send(...args));
    }
    const message = { kind: "incoming", session: "chat:a", channel: "chat", incoming: { ...incoming, attachments } };
    await sendToInbox(old.ports, AGENT, { ...message, atMs: old.bot.clock.now() });
    await old.bot.clock.advance(100);
    expect([held.length > 0, old.model.requests]).toEqual([true, []]);
    for (const send of held) send();

    await handOver(old.bot.host, bot.host);
    await bot.clock.advance(60_000);
    const request = model.requests.at(-1);
    expect(textIn(request)).toMatch(/Look\..*The file's text\./s);
    expect([request.messages.flatMap(({ images = [] }) => images).length, sent.length]).toEqual([1, 1]);
  });
});
