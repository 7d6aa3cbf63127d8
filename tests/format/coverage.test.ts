import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Incoming } from "../../shared/engine/incoming.ts";
import { Input, Message } from "../../shared/engine/input.ts";
import { Event } from "../../shared/engine/record.ts";
import { BLOB_KINDS } from "../../shared/storage/keys.ts";
import { InboxMessage, ScheduledEvent, Sweep, WorkMessage } from "../../shared/storage/queue/messages.ts";
import { unseal } from "../../shared/storage/queue/seal.ts";
import { FORMAT_MAX } from "../../shared/storage/version.ts";
import { CHECKOUT } from "../support/folders.ts";
import { inflate, readSample, shortened, VERSIONS } from "./sample.ts";

// If this fails for a new kind, list it in ADDITIONS, give the kind a scene in scenes.ts, and make a sample beside the old ones.

const { items, objects, messages, schedules } = readSample(String(FORMAT_MAX));

const kindsIn = ({ def }) =>
  def.options ? def.options.flatMap(kindsIn) : (def.shape.kind.def.values ?? Object.values(def.shape.kind.def.entries));
const unique = (kinds) => [...new Set(kinds)].sort();
const kindsOf = (values) => values.map(({ kind }) => kind);

/** A type leaves nothing to import. */
function itemKinds() {
  const [, union] = /type ItemKind =([^;]+);/.exec(readFileSync(join(CHECKOUT, "shared/storage/keys.ts"), "utf8"));
  return [...union.matchAll(/"([\w-]+)"/g)].map(([, kind]) => kind);
}

const objectAt = (key) => inflate(objects.get(key)).value;
const stored = (kind) =>
  items.filter(({ pk }) => pk.startsWith(`${kind}#`)).map(({ body, blob }) => (blob ? objectAt(blob) : inflate(body)));
function opened(body) {
  const { message, blob, key } = JSON.parse(body);
  return message ?? (key ? unseal(key, objectAt(blob).sealed, blob) : objectAt(blob));
}
const queued = (name) => messages.filter(({ queue }) => queue.startsWith(name)).map(({ body }) => opened(body));
const events = stored("log").flatMap((record) => record.events ?? []);

/** Only format 1 was written with these. */
const carried = readSample("1").items.flatMap(
  ({ reads }) => reads?.events?.filter(({ kind }) => kind === "carried") ?? [],
);
const fileObjects = [...readSample("1").objects.keys()].filter((key) => key.startsWith("file/"));

test.each([
  ["item", itemKinds(), items.map(({ pk }) => pk.split("#")[0])],
  ["blob", BLOB_KINDS, [...objects.keys(), ...fileObjects].map((key) => key.split("/")[0])],
  ["event", kindsIn(Event), kindsOf([...events, ...carried])],
  [
    "part of a message",
    kindsIn(Message.def.shape.parts.def.element),
    kindsOf(events.flatMap(({ message }) => message?.parts ?? [])),
  ],
  ["inbox message", kindsIn(InboxMessage), kindsOf(queued("inbox"))],
  ["queued input", kindsIn(Input), kindsOf(queued("inbox").flatMap(({ input }) => input ?? []))],
  ["queued platform event", kindsIn(Incoming), kindsOf(queued("inbox").flatMap(({ incoming }) => incoming ?? []))],
  ["work message", kindsIn(WorkMessage), kindsOf(queued("work"))],
  // EventBridge, and no schedule, sends a trigger's.
  [
    "schedule input",
    [ScheduledEvent, Sweep].flatMap(kindsIn).filter((kind) => kind !== "trigger"),
    kindsOf(schedules.map(({ input }) => opened(input))),
  ],
  ["directory entry", ["alias", "session", "tombstone"], kindsOf(stored("directory"))],
  ["claim", ["done", "held"], stored("claim").flatMap(({ state }) => state ?? [])],
])("the current format's sample has every kind of %s", (_what, known, found) => {
  expect(unique(found)).toEqual(unique(known));
});

test("it has a deletion marker, and a held claim with a cursor", () => {
  expect(items.filter(({ attempt }) => attempt === "deleted")).toHaveLength(1);
  expect(stored("claim").flatMap(({ saved }) => saved?.cursor ?? [])).toEqual(["first"]);
});

test("every format so far has a sample, which shows what its bytes hold", () => {
  expect(
    VERSIONS()
      .map(Number)
      .sort((a, b) => a - b),
  ).toEqual(Array.from({ length: FORMAT_MAX }, (_, index) => index + 1));
  for (const { body, reads } of VERSIONS().flatMap((version) => readSample(version).items))
    expect(reads).toEqual(body && shortened(inflate(body)));
});
