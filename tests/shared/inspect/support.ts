import { readTimeline } from "../../../shared/inspect/timeline.ts";

export const SESSION = "http:test";
export const PNG =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const portsOf = (bot) => bot.host.cloud.ports();
export const timelineOf = (bot, options) => readTimeline(portsOf(bot), "test", SESSION, options);
export const spansOf = (turns, kind) => turns.flatMap(({ spans }) => spans.filter((span) => span.kind === kind));

/** Every page of `read`, oldest first. */
export async function allPages(read) {
  const pages = [await read(undefined)];
  while (pages[0].earlier !== undefined) pages.unshift(await read(pages[0].earlier));
  return pages;
}

export function logOf(bot) {
  return [...bot.host.cloud.table.partitions].find(([pk]) => pk.startsWith("log#"))[1];
}

export function damage(bot, seq) {
  logOf(bot).get(String(seq).padStart(12, "0")).body = new Uint8Array([1, 2, 3]);
}

/** Ports that count the items that are taken from the table. */
export function counting({ host }) {
  const [ports, taken] = [host.cloud.ports(), { items: 0 }];
  const { get, query } = ports.table;
  ports.table.get = (key) => ++taken.items && get(key);
  ports.table.query = async function* (...args) {
    for await (const item of query(...args)) yield ++taken.items && item;
  };
  return { ports, taken };
}
