import { randomBytes } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod/mini";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { http } from "../../../shared/channels/index.ts";
import { secret } from "../../../shared/index.ts";
import { listSessions } from "../../../shared/inspect/sessions.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { toolCache } from "../../../shared/storage/cache.ts";
import { writeCheckpoint } from "../../../shared/storage/checkpoint.ts";
import { CallClaim } from "../../../shared/storage/claims.ts";
import { deflate, getBlob } from "../../../shared/storage/format.ts";
import { checkpointKey, directoryKey, liveKey, recordKey } from "../../../shared/storage/keys.ts";
import { readStatuses, writeStatus } from "../../../shared/storage/live.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { decodeUnlessDeleted, InboxMessage, WorkMessage } from "../../../shared/storage/queue/messages.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { FORMAT_MAX } from "../../../shared/storage/version.ts";
import { setUp, tool } from "../../support/agents.ts";
import { mutate, mutations } from "./mutate.ts";
import { check, TIMEOUT_MS } from "./runs.ts";

const TOKEN = "a-token-for-this-test";
const ref = { agent: "test", session: "http:hurt", epoch: 1 };
const UNREADABLE = /^E_(DAMAGED: .*Restore it from a backup|FORMAT_NEWER: .*Upgrade wakeloop)/;
const NAMED = /E_(DAMAGED: .*"http:hurt".*Restore it from a backup|FORMAT_NEWER: .*"http:hurt".*Upgrade wakeloop)/;

const contentOf = (bytes) => JSON.parse(inflateRawSync(bytes));
const script = ({ messages }) => (messages.at(-1).text === "Look." ? { call: "look" } : "Done.");
const newBot = () =>
  setUp(script, {
    tools: [tool("look", () => "Seen.")],
    channels: [http({ token: secret("TOKEN") })],
    secrets: { TOKEN },
    window: 200_000,
  });

/** Two sessions. The first has a claim, a checkpoint after record 1, and a record that is large enough for a blob. */
const original = await (async () => {
  const { bot } = newBot();
  const queued = [];
  for (const [name, queue] of Object.entries(bot.host.cloud.queues))
    queue.onChange = (id) =>
      queue.messages.get(id)?.receiveCount === 0 && queued.push({ name, body: queue.messages.get(id).body });
  for (const text of ["/new", "Look.", randomBytes(36_000).toString("base64")])
    await bot.send(text, { session: "hurt" });
  await bot.send("Hello.", { session: "whole" });
  return { cloud: bot.host.cloud, queued, chat: await bot.read("hurt") };
})();

function copy() {
  const { bot, agent } = newBot();
  const { table, blobs } = bot.host.cloud;
  for (const [pk, items] of original.cloud.table.partitions) table.partitions.set(pk, new Map(items));
  for (const [key, bytes] of original.cloud.blobs.objects) blobs.objects.set(key, bytes);
  const set = (item) => table.partitions.set(item.pk, (table.partitions.get(item.pk) ?? new Map()).set(item.sk, item));
  return { bot, agent, table, blobs, set, ports: bot.host.cloud.ports() };
}

/** Each is certain to be noticed. The checksum's own four bytes are never all that is cut, since they are optional. */
const HARMS = {
  "a flipped bit": (bytes, at) =>
    Buffer.from(bytes).map((byte, index) => (index === at % bytes.length ? byte ^ (1 << (at % 8)) : byte)),
  "a lost end": (bytes, at) => bytes.subarray(0, at % (bytes.length - 4)),
  "JSON of another shape": (_bytes, at) =>
    deflate([null, [], {}, "text", { events: 1, kind: "other", format: 1 }][at % 5]),
};
const harms = fc.tuple(fc.constantFrom(...Object.keys(HARMS), "a newer format"), fc.noBias(fc.nat(99_999)));

function harmed(item, [harm, at]) {
  if (harm === "a newer format") return { ...item, format: FORMAT_MAX + 1 };
  return { ...item, body: "blob" in item.body ? { blob: "gone" } : HARMS[harm](item.body, at) };
}

/** What the read API, a step and the listing each make of the session. The other one must work on. */
async function observe({ bot, agent, ports }) {
  const response = await webhookApp(ports, manifestOf(agent)).request("/v1/sessions/hurt/messages", {
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  const page = await response.json();
  const { sessions } = await listSessions(ports, agent);
  bot.host.warnings.length = 0;
  for (const session of ["hurt", "whole"]) await bot.post("Again.", { session });
  await bot.clock.advance(1);
  expect((await bot.read("whole")).messages.map(({ text }) => text)).toEqual(["Hello.", "Done.", "Again.", "Done."]);
  expect(sessions).toContainEqual(expect.objectContaining({ name: "http:whole", status: "idle" }));
  return {
    page,
    listed: sessions.find(({ name }) => name !== "http:whole"),
    warnings: bot.host.warnings,
    kept: bot.host.cloud.queues.inbox.messages.size,
  };
}

async function expectRefused(world, { listedAs = NAMED, cause = "" } = {}) {
  const stored = () => [
    world.table.from(recordKey(ref, 1)),
    world.table.from(checkpointKey(ref)),
    world.table.from(directoryKey(ref))[0],
  ];
  const before = stored();
  const { page, listed, warnings, kept } = await observe(world);
  expect([page.error?.message, listed.progress, warnings[0]]).toEqual(
    [NAMED, listedAs, NAMED].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(page.error.message).toContain(cause);
  expect([listed.status, kept, stored()]).toEqual(["damaged", 1, before]);
}

async function expectUnharmed(world) {
  const { page, listed, warnings, kept } = await observe(world);
  expect([page.messages, listed.status, warnings, kept]).toEqual([original.chat.messages, "idle", [], 0]);
}

const records = original.cloud.table.from(recordKey(ref, 2));
const aRecord = fc.noBias(fc.nat(records.length - 1));

test(
  "a record that cannot be read stops its own session, says why, and stays",
  async () => {
    const property = fc.asyncProperty(aRecord, harms, async (at, harm) => {
      const world = copy();
      world.set(harmed(records[at], harm));
      await expectRefused(world, { cause: harm[0] === "a newer format" ? "E_FORMAT_NEWER" : "E_DAMAGED" });
    });
    await check(property, 30);
  },
  TIMEOUT_MS,
);

test(
  "so does a record's blob",
  async () => {
    const { blob } = records.find(({ body }) => "blob" in body).body;
    const property = fc.asyncProperty(harms, async ([harm, at]) => {
      const world = copy();
      const bytes =
        HARMS[harm]?.(world.blobs.objects.get(blob), at) ?? deflate({ format: FORMAT_MAX + 1, other: "shape" });
      world.blobs.objects.set(blob, bytes);
      await expectRefused(world, { cause: HARMS[harm] ? "E_DAMAGED" : "E_FORMAT_NEWER" });
      expect(world.blobs.objects.get(blob)).toBe(bytes);
    });
    await check(property, 15);
  },
  TIMEOUT_MS,
);

test(
  "so does an entry of the directory, which the listing then knows only by its hash",
  async () => {
    const property = fc.asyncProperty(harms, async (harm) => {
      const world = copy();
      world.set(harmed(await world.table.get(directoryKey(ref)), harm));
      await expectRefused(world, { listedAs: UNREADABLE });
    });
    await check(property, 15);
  },
  TIMEOUT_MS,
);

test(
  "a damaged checkpoint is passed over, and a newer one stops its session",
  async () => {
    const property = fc.asyncProperty(harms, async (harm) => {
      const world = copy();
      world.set(harmed(await world.table.get(checkpointKey(ref)), harm));
      await (harm[0] === "a newer format" ? expectRefused(world) : expectUnharmed(world));
    });
    await check(property, 15);
  },
  TIMEOUT_MS,
);

test(
  "a record that is changed, or out of its place, is folded or called damaged",
  async () => {
    const inline = records.filter(({ body }) => !("blob" in body));
    const outcomes = new Set();
    const changed = fc.oneof(mutations, fc.constant([]));
    const property = fc.asyncProperty(aRecord, fc.nat(inline.length - 1), changed, async (at, from, changes) => {
      const { set, ports, agent } = copy();
      set({ ...records[at], body: deflateRawSync(mutate(contentOf(inline[from].body), changes)) });
      const error = await new Logs(ports, "test").load(ref.session).then(
        () => undefined,
        (thrown) => thrown,
      );
      outcomes.add(error === undefined);
      if (error) expect(error.message).toMatch(NAMED);
      const { sessions } = await listSessions(ports, agent);
      expect(sessions.filter(({ status }) => status === "damaged").map(({ name }) => name)).toEqual(
        error ? [ref.session] : [],
      );
    });
    await check(property, 100);
    expect(outcomes).toEqual(new Set([true, false]));
  },
  TIMEOUT_MS,
);

test("events that cannot follow one another are damage, with their cause", async () => {
  const world = copy();
  world.set({ ...records[0], body: deflate({ atMs: 0, events: [{ kind: "attempted" }] }) });
  await expectRefused(world, { cause: "is damaged: a turn is needed and there is none. Restore" });
});

test("a deflate bomb is damage, and no value is stored that would be taken for one", async () => {
  const world = copy();
  const huge = " ".repeat(64 * 1024 * 1024);
  world.set({ ...records[0], body: deflateRawSync(`${huge}${inflateRawSync(records[0].body)}`, { level: 1 }) });
  await expect(new Logs(world.ports, "test").load(ref.session)).rejects.toThrow(/E_DAMAGED.*inflates to over 64 MiB/);
  expect(() => deflate(huge)).toThrow(/E_VALUE.*64 MiB/);
});

test("a value without a checksum is read", async () => {
  const blobs = { get: async () => deflateRawSync(JSON.stringify({ format: 1, value: "plain" })) };
  expect(await getBlob(blobs, "key", z.string())).toBe("plain");
});

test("an alias that leads to an alias is damage, and no endless search", async () => {
  const { set, table, ports } = copy();
  set({
    ...(await table.get(directoryKey(ref))),
    body: deflate({ kind: "alias", session: ref.session, of: ref.session }),
  });
  await expect(new Logs(ports, "test").load(ref.session)).rejects.toThrow(NAMED);
});

test(
  "a claim that cannot be read is neither taken nor cancelled",
  async () => {
    const [claim] = [...original.cloud.table.partitions].find(([pk]) => pk.startsWith("claim#"))[1].values();
    const property = fc.asyncProperty(harms, async (harm) => {
      const { set, table, ports } = copy();
      const item = harmed(claim, harm);
      set(item);
      await expect(new CallClaim(ports, ref, claim.sk).take("me", 1000, true)).rejects.toThrow(NAMED);
      await expect(new CallClaim(ports, ref, claim.sk).cancel()).rejects.toThrow(NAMED);
      expect(await table.get(claim)).toBe(item);
    });
    await check(property, 50);
  },
  TIMEOUT_MS,
);

test(
  "a queued message is read, or refused with a reason",
  async () => {
    const { ports } = copy();
    const { queued } = original;
    const outcomes = new Set();
    const property = fc.asyncProperty(
      fc.noBias(fc.nat(queued.length - 1)),
      mutations,
      fc.option(fc.nat(200)),
      async (at, changes, lost) => {
        const { name, body } = queued[at];
        const changed = lost !== null && lost % 4 === 1 ? body.slice(0, lost) : mutate(JSON.parse(body), changes);
        const outcome = await decodeUnlessDeleted(ports, changed, name === "inbox" ? InboxMessage : WorkMessage).catch(
          (error) => error,
        );
        outcomes.add(outcome instanceof Error);
        if (outcome instanceof Error) expect(outcome.message).toMatch(UNREADABLE);
        else expect(outcome).toMatchObject({ kind: expect.any(String), session: expect.any(String) });
      },
    );
    await check(property, 300);
    expect(outcomes).toEqual(new Set([true, false]));
  },
  TIMEOUT_MS,
);

test("a queued message of a newer format is called newer, whatever its shape", async () => {
  const body = JSON.stringify({ format: FORMAT_MAX + 1, blob: { key: "other" } });
  await expect(decodeUnlessDeleted(copy().ports, body, InboxMessage)).rejects.toThrow(/^E_FORMAT_NEWER/);
});

test.each([
  [
    "checkpoint",
    async (ports) =>
      writeCheckpoint(ports, ref, (await new Logs(original.cloud.ports(), "test").load(ref.session)).state, "a"),
  ],
  ["cache", (ports) => toolCache(ports, ref, { name: "look", cache: { maxSize: 9, ttlSeconds: 9 } }).set("key", 1)],
  ["store", (ports) => toolStore(ports, "test", undefined).put("key", 1)],
])("a newer %s item is not overwritten", async (kind, write) => {
  const { ports, table, set } = copy();
  await write(ports);
  const items = () => [...table.partitions].flatMap(([pk, each]) => (pk.startsWith(kind) ? [...each.values()] : []));
  for (const item of items()) set({ ...item, format: FORMAT_MAX + 1 });
  const before = items();
  await expect(write(ports)).rejects.toThrow(/^E_FORMAT_NEWER.*Upgrade/);
  expect(items()).toEqual(before);
});

test("a live view that cannot be read counts as lost, and a newer one stays", async () => {
  const { ports, table, set } = copy();
  for (const [harm, statuses] of [
    ["a flipped bit", ["Later"]],
    ["a newer format", []],
  ]) {
    await writeStatus(ports, ref, "call", "First");
    set(harmed(await table.get(liveKey(ref, "call")), [harm, 3]));
    expect(await readStatuses(ports, ref, ["call"])).toEqual(new Map());
    await writeStatus(ports, ref, "call", "Later");
    expect([...(await readStatuses(ports, ref, ["call"])).values()]).toEqual(statuses);
  }
});
