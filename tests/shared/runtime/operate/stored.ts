import { inflateRawSync } from "node:zlib";

/** All that a `MemoryCloud` holds, read without the code under test. `kinds` has one entry for each item and object. */
export function scan({ table, blobs, scheduler }) {
  const items = [...table.partitions.values()].flatMap((partition) => [...partition.values()]);
  const inflate = (body) => (body.length > 0 ? String(inflateRawSync(body)) : "");
  const texts = [
    ...items.map(({ pk, sk, body }) => `${pk} ${sk} ${inflate(body)}`),
    ...[...blobs.objects].map(
      ([key, body]) => `${key} ${/^(bytes|upload)\//.test(key) ? Buffer.from(body) : inflate(body)}`,
    ),
    JSON.stringify([...scheduler.schedules]),
  ];
  const kinds = [...items.map(({ pk }) => pk), ...blobs.objects.keys()].map((key) => /^\w+./.exec(key)[0]);
  return { text: texts.join("\n"), kinds: kinds.sort() };
}
