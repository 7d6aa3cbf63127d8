import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readPrompt } from "../../shared/inspect/prompt.ts";
import { readTimeline } from "../../shared/inspect/timeline.ts";
import { resume } from "../../shared/storage/pause.ts";
import { sendToInbox } from "../../shared/storage/queue/send.ts";
import { spentToday } from "../../shared/storage/spend.ts";
import { readings, textIn } from "../support/agents.ts";
import { dev, until } from "../support/processes.ts";
import { AGENT, calling, sampleAgent } from "./agent.ts";
import { LETTER, localProject } from "./local.ts";
import { loadSample, readSample, SAMPLES, shortened, VERSIONS } from "./sample.ts";
import { TRACE_ID } from "./scenes.ts";

// Every release must pass this on every sample. When it fails, mend the code, and never the sample.

const HOUR_MS = 3_600_000;
const repliesIn = (messages) => messages.filter(({ role }) => role === "assistant").map(({ text }) => text);
/** A link is signed anew at each reading. */
const unlinked = (messages) =>
  shortened(messages.map((message) => ({ ...message, files: message.files?.map(({ url: _, ...file }) => file) })));

describe.each(VERSIONS())("what format %s stored", (version) => {
  const sample = readSample(version);

  async function open() {
    const world = sampleAgent();
    await loadSample(sample, world.bot.host);
    const newReplies = async (session) => {
      const known = sample.chats.find((chat) => chat.session === session)?.messages.length ?? 0;
      return repliesIn((await world.bot.read(session)).messages.slice(known));
    };
    return { ...world, newReplies };
  }

  /** Long enough for every claim to run out, and for a sweep. */
  async function openAndRun() {
    const world = await open();
    expect(await resume(world.ports, AGENT)).toBe(1);
    await world.bot.clock.advance(HOUR_MS / 2);
    return world;
  }

  test("reads as the same chats, and the same spending", async () => {
    const { bot, ports } = await open();
    for (const { session, messages } of sample.chats)
      expect(unlinked((await bot.read(session)).messages), session).toMatchObject(unlinked(messages));
    expect(await spentToday(ports, AGENT)).toBe(sample.items.findLast(({ pk }) => pk === "spend#sample#agent").total);
  });

  test("gives a past request's prompt as it was sent", async () => {
    const { bot, ports } = await open();
    const { turns } = await readTimeline(ports, AGENT, "http:large");
    const [{ address }] = turns[0].spans.filter(({ kind }) => kind === "model");
    expect((await readPrompt(ports, bot.host.agent, "http:large", address)).isExact).toBe(true);
  });

  test("stays paused until it is resumed", async () => {
    const { bot, model } = await open();
    await bot.clock.advance(HOUR_MS / 2);
    expect(model.requests).toEqual([]);
  });

  test("finishes all that was in flight, and repeats nothing", async () => {
    const { bot, model, ran, sent, newReplies } = await openAndRun();
    const pongs = ["message", "prepare", "prepared", "wake", "call", "outcome"].map((kind) => [
      `at-${kind}`,
      /^Result: Pong\.$/,
    ]);
    for (const [session, answer] of [
      ...pongs,
      ["book", /Read 1\..*Read 2\..*Read 3\..*Read 4\..*Read 5\..*Read 6\./s],
      ["count", /^Result: One\.\s+Two, after first with 7\.$/],
      ["charge", /outcome is unknown/],
      ["retry", /^Heard: Try later\.$/],
      ["held", /^Heard: During the pause\.$/],
      ["dead", /^Heard: From the dead letters\.$/],
      ["queued-large", /Nothing of note/],
      ["reminder-soon", /^Heard: Take the tea out\.$/],
    ])
      expect(await newReplies(session), session).toEqual([expect.stringMatching(answer)]);
    expect((await newReplies("laptop")).at(-1)).toMatch(/^Result: .*"laptop" is offline/);
    expect(
      model.requests
        .map(textIn)
        .join()
        .match(/Look at (news|weather)/g),
    ).toEqual(expect.arrayContaining(["Look at news", "Look at weather"]));

    expect(ran).toEqual([]);
    expect(readings(model).flatMap((request) => textIn(request).match(/(?<=^Chapter )\d/gm) ?? [])).toEqual([
      "4",
      "5",
      "6",
    ]);
    expect(sent.sort()).toEqual([
      expect.stringMatching(/^ana: E_MODEL_CREDIT/),
      "ana: No such approval is open.",
      "new-id: Heard: Under the new id.",
      "unsent: second part.",
    ]);
    const { inbox, work } = bot.host.cloud.queues;
    expect([inbox, work, inbox.redrive.to, work.redrive.to].map(({ messages }) => messages.size)).toEqual([0, 0, 0, 0]);
    expect(bot.host.warnings.filter((text) => !/went back|could not be delivered/.test(text))).toEqual([]);
  });

  test.skipIf(version === "1")("opens its files, those still queued too, and goes on with its script", async () => {
    const { bot, model, newReplies } = await openAndRun();
    const fileOf = async (session) => {
      const [{ name, url }] = (await bot.read(session)).messages.flatMap(({ files = [] }) => files);
      return `${name}: ${await bot.download(url)}`;
    };
    expect([await fileOf("given"), await fileOf("enclosed")]).toEqual([
      "résumé 1.csv: a,b\n1,2\n",
      "costs.csv: a,b\n3,4\n",
    ]);
    expect(model.requests.map(textIn).join()).toMatch(/Two files\..*Enclosed\..*Uploaded\./s);
    await bot.event("scripted", "Done.");
    expect(await newReplies("scripted")).toEqual(["Heard: Pong."]);
  });

  test.skipIf(version === "1")("ends a waiting turn in the trace that it began in", async () => {
    const { bot } = await openAndRun();
    const spans = [];
    bot.host.telemetry = { env: { OPENAI_MODEL: "a-model" }, send: async (ended) => void spans.push(...ended) };
    await bot.send("/approve", { session: "spanned" });
    expect(spans.filter(({ traceId }) => traceId === TRACE_ID).map(({ name }) => name)).toEqual(
      expect.arrayContaining(["execute_tool risky", "invoke_agent sample"]),
    );
  });

  test("keeps its open approval, memories, state, cache, summary and message ids", async () => {
    const { bot, model, ran } = await openAndRun();
    expect((await bot.read("approval")).status).toBe("waiting");
    expect(await bot.send("/approve", { session: "approval" })).toEqual([
      "Result: Risked.",
      expect.stringMatching(/^Heard/),
    ]);
    expect(ran).toEqual(["risky"]);
    expect(await bot.send(calling("recall", { query: "tea" }), { user: "ana" })).toEqual([
      expect.stringContaining("Ana drinks oolong tea."),
    ]);
    expect(await bot.send(calling("hoard"), { session: "large" })).toEqual(["Result: Kept: true,true."]);
    await bot.send("Once more.", { session: "compacted" });
    expect(textIn(model.requests.at(-1))).toMatch(/They talked at length\..*Turn 4\./s);
    const [{ id, text }] = (await bot.read("compacted")).messages;
    expect(await bot.send(text, { session: "compacted", id })).toEqual([]);
  });

  test("follows its aliases, and keeps deleted sessions deleted", async () => {
    const { bot, model, ports } = await openAndRun();
    const incoming = {
      kind: "message",
      id: "last",
      conversation: "newer-id",
      sender: { id: "bo" },
      text: "Well?",
      target: "newer-id",
    };
    await sendToInbox(ports, AGENT, {
      kind: "incoming",
      session: "chat:newer-id",
      channel: "chat",
      incoming,
      atMs: bot.clock.now(),
    });
    await bot.run();
    expect(textIn(model.requests.at(-1))).toMatch(/The password is plum\..*Under the new id\..*Well\?/s);
    for (const session of ["forgotten", "at-expire"]) {
      await bot.send("Anew.", { session });
      expect((await bot.read(session)).messages.map(({ text }) => text)).toEqual(["Anew.", "Heard: Anew."]);
    }
  });

  test("fires its reminder, its heartbeats and its approval's expiry when they are due", async () => {
    const { bot, newReplies } = await openAndRun();
    expect(await newReplies("reminder-later")).toEqual([]);
    await bot.clock.advance(2 * HOUR_MS);
    expect(await newReplies("reminder-later")).toEqual(["Heard: Water the plants."]);
    const beats = (await newReplies("weather")).length;
    await bot.clock.advance(24 * HOUR_MS);
    expect(await newReplies("weather")).toHaveLength(beats + 1);
    await bot.host.clock.tick(bot.clock.now() + 7 * 24 * HOUR_MS);
    await bot.run();
    expect((await bot.read("approval")).status).toBe("idle");
  });

  test("in a local data folder goes on where it was killed", async () => {
    const { model, cwd } = await localProject();
    cpSync(join(SAMPLES, version, "folder"), join(cwd, ".wakeloop"), { recursive: true });
    const host = await dev(cwd);
    expect(repliesIn(await host.answered("count", "one"))).toEqual([
      expect.stringMatching(/^Result: One\.\s+Two, after first\.$/),
    ]);
    const texts = (await host.answered("asking", "two")).map(({ text }) => text);
    // A message whose own step was killed is answered together with what has come since. A wake's is answered first.
    const early = version === "1" ? ["Heard: Are you there?"] : [];
    expect(texts.sort()).toEqual([LETTER, "Are you there?", ...early, "Heard: Yours."]);
    await until(async () => repliesIn((await host.read("done")).messages).length === 3);
    await host.post("done", { id: "last", user: "ana", text: calling("recall", { query: "tea" }) });
    expect(repliesIn(await host.answered("done", "last"))).toEqual([
      expect.stringMatching(/^Result: Remembered/),
      expect.stringMatching(/^Result: Created/),
      "Heard: Water the plants.",
      expect.stringContaining("Ana drinks oolong tea."),
    ]);
    expect(model.refusals).toEqual([]);
  });
});
