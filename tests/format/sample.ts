import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { inflateRawSync } from "node:zlib";
import { CHECKOUT, write } from "../support/folders.ts";

// A sample is a folder that is named after its format version:
//
//   items.jsonl      the table. `body` is the stored bytes in base64, and `reads` shows them, with long texts cut
//   objects/         the bucket
//   messages.jsonl   the queues and their dead letters
//   schedules.jsonl  the schedules
//   chats.jsonl      what the read API gave for each session
//   clock.json       when all that was so
//   folder/          another agent's local data folder, as `kill -9` left it

export const SAMPLES = join(CHECKOUT, "tests/format/samples");
export const VERSIONS = () => readdirSync(SAMPLES).filter((name) => /^\d+$/.test(name));

export const inflate = (bytes) => JSON.parse(inflateRawSync(bytes));
export const shortened = (value) =>
  JSON.parse(JSON.stringify(value), (_key, field) =>
    typeof field === "string" && field.length > 240 ? `${field.slice(0, 60)}… (${field.length} in all)` : field,
  );

const queuesOf = ({ queues: { inbox, work } }) => ({
  inbox,
  work,
  "inbox-dead": inbox.redrive.to,
  "work-dead": work.redrive.to,
});

export function writeSample(folder, { cloud, clock }, chats) {
  const lines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
  const items = [...cloud.table.partitions.keys()].sort().flatMap((pk) => cloud.table.from({ pk, sk: "" }));
  const shown = ({ body, ...item }) => {
    if ("blob" in body) return { ...item, blob: body.blob };
    return body.length === 0
      ? item
      : { ...item, reads: shortened(inflate(body)), body: Buffer.from(body).toString("base64") };
  };
  const messages = Object.entries(queuesOf(cloud)).flatMap(([queue, { messages }]) =>
    [...messages.values()].map((message) => ({ queue, ...message })),
  );
  mkdirSync(join(folder, "objects"), { recursive: true });
  write(folder, {
    "items.jsonl": lines(items.map(shown)),
    "messages.jsonl": lines(messages),
    "schedules.jsonl": lines([...cloud.scheduler.schedules.values()]),
    "chats.jsonl": lines(chats.map(shortened)),
    "clock.json": lines([{ nowMs: clock.now() }]),
    ...Object.fromEntries([...cloud.blobs.objects].map(([key, bytes]) => [`objects/${key}`, bytes])),
  });
}

/** `version` may also be a folder. */
export function readSample(version) {
  const [folder, bucket] = [resolve(SAMPLES, version), resolve(SAMPLES, version, "objects")];
  const lines = (name) =>
    readFileSync(join(folder, name), "utf8")
      .split("\n")
      .filter((line) => line !== "")
      .map((line) => JSON.parse(line));
  const paths = readdirSync(bucket, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  return {
    items: lines("items.jsonl").map((item) => ({ ...item, body: item.body && Buffer.from(item.body, "base64") })),
    objects: new Map(paths.map((path) => [relative(bucket, path).replaceAll(sep, "/"), readFileSync(path)])),
    messages: lines("messages.jsonl"),
    schedules: lines("schedules.jsonl"),
    chats: lines("chats.jsonl"),
    ...lines("clock.json")[0],
  };
}

/** Fills a new `MemoryHost`, and sets its clock. */
export async function loadSample({ items, objects, messages, schedules, nowMs }, { cloud, clock }) {
  await clock.tick(nowMs);
  for (const { reads: _reads, blob, body = { blob }, total, ...item } of items) {
    await (total === undefined ? cloud.table.put({ ...item, body }, "always") : cloud.table.add(item, total));
  }
  for (const [key, bytes] of objects) await cloud.blobs.put(key, bytes);
  for (const { queue, ...message } of messages) queuesOf(cloud)[queue].messages.set(message.id, message);
  cloud.scheduler.schedules.clear();
  for (const schedule of schedules) cloud.scheduler.schedules.set(schedule.name, schedule);
}
