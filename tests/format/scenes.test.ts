import { createHash } from "node:crypto";
import { expect, test, vi } from "vitest";
import { hash } from "../../shared/storage/keys.ts";
import { inflate } from "./sample.ts";
import { playScenes } from "./scenes.ts";

// The log keeps each prompt's digest, and a provider's cache its bytes. So neither should change by accident.

// A tool reads the system's clock and not the host's, and a memory's date is in the prompt.
vi.setSystemTime("2030-01-01T00:00:00Z");
const { host, requests } = await playScenes().finally(() => vi.useRealTimers());
const withoutIds = (text) => text.replace(/[\da-f]{6,}/g, "ID");

test("the scenes write the same events, in the same records", async () => {
  const { table, blobs } = host.cloud;
  const logs = [...table.partitions.keys()].filter((pk) => pk.startsWith("log#")).sort();
  const kindsIn = ({ body }) =>
    ("blob" in body ? inflate(blobs.objects.get(body.blob)).value : inflate(body)).events?.map(({ kind }) => kind) ?? [
      "deleted",
    ];
  const blocks = logs.map((pk) => {
    const lines = table
      .from({ pk, sk: "" })
      .map((item) => `  ${kindsIn(item).join(" ")}\n`)
      .join("");
    // A sub-agent's session is named after a call, whose id is random.
    return `${lines.includes("assigned") ? "a sub-agent's log" : pk}\n${lines}`;
  });
  await expect(blocks.sort().join("")).toMatchFileSnapshot("scenes/events.txt");
});

test.each(["tools", "approval", "imaged"])("the session %s, which uses nothing new, is stored in format 1", (name) => {
  const [{ table, blobs }, isIts] = [host.cloud, (key) => key.includes(hash(`http:${name}`))];
  const items = [...table.partitions.keys()].filter(isIts).flatMap((pk) => table.from({ pk, sk: "" }));
  const objects = [...blobs.objects].flatMap(([key, bytes]) => (isIts(key) ? inflate(bytes) : []));
  expect(new Set([...items, ...objects].map(({ format }) => format))).toEqual(new Set([1]));
});

test("the scenes send the same prompts", async () => {
  const lines = requests.map((request) => {
    const digest = createHash("sha256")
      .update(withoutIds(JSON.stringify(request)))
      .digest("hex")
      .slice(0, 12);
    const end = withoutIds(request.messages.at(-1).text).slice(-50);
    return `${request.purpose} ${request.model} ${JSON.stringify(end)} ${digest}\n`;
  });
  await expect(lines.sort().join("")).toMatchFileSnapshot("scenes/prompts.txt");
});
