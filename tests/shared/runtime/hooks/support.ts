import { inflateRawSync } from "node:zlib";
import { scan } from "../operate/stored.ts";

export const CARD = "4111111111111111";
export const mask = (text) => text.replaceAll(CARD, "[card]");

/** Each way for a hook to fail, given the key of its verdict. */
export const FAILURES = [
  ["throws", () => (given) => Promise.reject(new Error(`It cannot take ${JSON.stringify(given)}.`))],
  ["never returns", () => () => new Promise(() => {})],
  ["gives a bare string", () => () => "[card]"],
  ["gives false", () => () => false],
  ["misspells its verdict", (key) => () => ({ [`${key}s`]: "[card]" })],
];

/** Keeps all that is ever written to the table, the bucket or the log, also what is deleted again. */
export function watchWrites({ host: { cloud } }) {
  const texts = [];
  const ports = cloud.ports.bind(cloud);
  cloud.ports = (around) => ({
    ...ports(around),
    warn: (text, { quoted = "" } = {}) => texts.push(`${text} ${quoted}`),
    report: (report) => texts.push(JSON.stringify(report)),
  });
  const [putItem, putBlob] = [cloud.table.put.bind(cloud.table), cloud.blobs.put.bind(cloud.blobs)];
  cloud.table.put = (item, ...rest) =>
    texts.push(item.body.length > 0 ? inflateRawSync(item.body) : "") && putItem(item, ...rest);
  cloud.blobs.put = (key, body) => {
    if (key.startsWith("bytes/")) return texts.push(Buffer.from(body)) && putBlob(key, body);
    const json = String(inflateRawSync(body));
    const { value } = JSON.parse(json);
    texts.push(json, typeof value === "string" ? Buffer.from(value, "base64") : "");
    return putBlob(key, body);
  };
  return () => [...texts, scan(cloud).text].join("\n");
}

/** Sends a message, on a clock that does not wait for a hook that never returns. */
export async function sendInTime(bot, text, options) {
  const known = (await bot.read()).messages.length;
  await bot.post(text, options);
  await bot.clock.advance(30_000);
  return (await bot.read()).messages.slice(known).flatMap(({ role, text }) => (role === "assistant" ? text : []));
}
