import { expect, test } from "vitest";
import { asJson } from "../../../cli/export-json.ts";
import { asMarkdown } from "../../../cli/export-markdown.ts";
import { toolReturn } from "../../../shared/index.ts";
import { collect, setUp, tool } from "../../support/agents.ts";
import { damage, PNG, portsOf, SESSION } from "./support.ts";

const REF = { agent: "test", session: SESSION, epoch: 1 };
const LINES = Array.from({ length: 40 }, (_, index) => `${index} `.repeat(30_000));

async function session() {
  const big = tool("big", function* () {
    yield* LINES;
    return toolReturn("", { summary: "nothing" });
  });
  const { bot } = setUp([[{ call: "big" }, { call: "none" }], "Done.", "Heard."], { tools: [big] });
  await bot.send("```\n## forged", { images: [PNG] });
  await bot.send("More.");
  return bot;
}

test("JSON holds every record, output and attachment, and fetches no object before the last is written", async () => {
  const bot = await session();
  const [ports, written] = [portsOf(bot), []];
  const fetchedAt = [];
  const blobs = { get: (key) => fetchedAt.push(written.length) && ports.blobs.get(key) };
  for await (const text of asJson({ ...ports, blobs }, REF, () => expect.unreachable())) written.push(text);
  expect(new Set(fetchedAt).size).toBe(fetchedAt.length);
  expect(Math.max(...written.map(({ length }) => length))).toBeLessThan(100_000);

  const { records } = JSON.parse(written.join(""));
  expect(records.map(({ seq }) => seq)).toEqual([1, 2, 3, 4, 5]);
  expect(records[0].attachments).toMatchObject([{ mediaType: "image/png", base64: PNG.split(",")[1] }]);
  const [ran, refused] = records[1].outputs;
  expect(ran.pieces.map(({ text }) => text).join("")).toBe(LINES.join(""));
  expect(Object.keys(refused)).toEqual(["callId"]);
});

test("JSON stays valid around a damaged record, a lost page and a lost attachment", async () => {
  const bot = await session();
  const { objects } = bot.host.cloud.blobs;
  for (const kind of ["output", "image"]) objects.delete([...objects.keys()].findLast((key) => key.startsWith(kind)));
  damage(bot, 5);
  let gaps = 0;
  const { records } = JSON.parse((await collect(asJson(portsOf(bot), REF, () => gaps++))).join(""));
  const places = [records[0].attachments[0], records[1].outputs[0], records[4]];
  expect(places).toMatchObject(Array(3).fill({ unreadable: expect.stringContaining("E_DAMAGED") }));
  expect([gaps, records.length, records[1].outputs[0].pieces[0].text]).toEqual([3, 5, LINES[0]]);
});

test("Markdown quotes each message, so that none can forge a heading", async () => {
  const text = (await collect(asMarkdown(portsOf(await session()), REF, () => expect.unreachable()))).join("");
  expect(text).toContain("> ```\n> ## forged\n>\n> File: `image.png`\n\n- Called `big` with `{}`");
  expect(text.match(/^## /gm)).toHaveLength(4);
});
