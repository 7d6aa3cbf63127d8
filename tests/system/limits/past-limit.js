// Goes past the limit that its argument names, and prints what came of it and what that cost.
import { buffer } from "node:stream/consumers";
import { createDeflate, deflateSync } from "node:zlib";
import { toolReturn } from "../../../dist/shared/index.js";
import { docxOf, xlsxOf } from "../../support/office.js";
import { cpuMsSince, peakMb } from "./cost.js";
import { rig, splitters } from "./rig.js";

const MB = 1024 * 1024;
const [HTTP, WEBHOOK] = ["/v1/sessions/test/messages", "/webhooks/telegram"];
const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);

/** Spaces, packed without ever being held. */
function packed(megabytes) {
  const [deflate, block] = [createDeflate({ level: 1 }), Buffer.alloc(MB, " ")];
  for (let written = 0; written < megabytes; written++) deflate.write(block);
  return buffer(deflate.end());
}

/** A zip's part of 400 MB that says it has `size` bytes. It goes without zlib's header and checksum. */
const bomb = async (size) => ({ packed: (await packed(400)).subarray(2, -4), size });

/** One page whose contents are this stream, `times` over. The parser rebuilds the missing index. */
function pdfOf(filter, stream, times = 1) {
  const numbers = Array.from({ length: times }, (_, index) => index + 4);
  const text = [
    "%PDF-1.4\n1 0 obj\n<< /Type /Catalog /Pages 2 0 R >>\nendobj",
    "2 0 obj\n<< /Type /Pages /Count 1 /Kids [3 0 R] >>\nendobj",
    `3 0 obj\n<< /Type /Page /Parent 2 0 R /Contents [${numbers.map((number) => `${number} 0 R`).join(" ")}] >>\nendobj`,
    ...numbers.map(
      (number) =>
        `${number} 0 obj\n<< /Length ${stream.length} /Filter ${filter} >>\nstream\n${stream.toString("latin1")}\nendstream\nendobj`,
    ),
    "trailer\n<< /Root 1 0 R >>\n%%EOF",
  ];
  return Buffer.from(text.join("\n"), "latin1");
}

function keepNested(levels) {
  const run = (_input, ctx) => ctx.state.set("deep", JSON.parse(nested(levels)));
  return rig({ run }).ask();
}

/** Twice what the limit allows, so that a run without the limit still ends. */
function yielding(times, value) {
  function* run() {
    for (let count = 0; count < 2 * times; count++) yield value;
  }
  return rig({ run, limits: { tokensPerTurn: 1000 } }).ask();
}

const CASES = {
  "an http body": () => rig().request(HTTP, JSON.stringify({ text: "a".repeat(6 * MB) })),
  "a platform's body": () => rig().request(WEBHOOK, JSON.stringify({ text: "a".repeat(6 * MB) })),
  "a message": () => rig().request(HTTP, JSON.stringify({ text: "a".repeat(MB) })),
  "a body of a million objects": () => rig().request(HTTP, `{"images":[${"{},".repeat(1_300_000)}{}]}`),
  "a platform's body of a million objects": () => rig().request(WEBHOOK, `[${"{},".repeat(1_300_000)}{}]`),
  "a nested http body": () => rig().request(HTTP, `{"images":${nested(2_000_000)}}`),
  "a nested platform body": () => rig().request(WEBHOOK, nested(2_000_000)),
  "nested arguments": () => rig({ run: () => "Ran.", input: `{"a":${nested(20_000)}}` }).ask(),
  "a nested state value": () => keepNested(129),
  "a state value deeper than the stack": () => keepNested(100_000),
  async "nested Markdown"() {
    const texts = ["> ", "- ", "[", "**_", "<b>"].map((opening) => `${opening.repeat(10_000)}core`);
    const kept = (await splitters()).flatMap((split) =>
      texts.filter((text) =>
        split(text)
          .map(({ plain }) => plain)
          .join("")
          .includes("core"),
      ),
    );
    return `${kept.length} of 30 keep their text`;
  },
  "an attachment"() {
    let left = 1024;
    const pull = (stream) => (left-- > 0 ? stream.enqueue(new Uint8Array(MB)) : stream.close());
    return rig().attach(new ReadableStream({ pull }));
  },
  "a PDF that unpacks to 400 MB": async () => rig().attach(pdfOf("/FlateDecode", await packed(400))),
  "a PDF that is packed twice": async () =>
    rig().attach(pdfOf("[/FlateDecode /FlateDecode]", deflateSync(await packed(400)))),
  "a PDF of many large streams": async () => rig().attach(pdfOf("/FlateDecode", await packed(10), 100)),
  "a document that unpacks to 400 MB": async () =>
    rig().attach(docxOf("", { "word/document.xml": await bomb(400 * MB) })),
  "a sheet of 400 MB that says 1 MB": async () =>
    rig().attach(xlsxOf({ A: "" }, { parts: { "xl/0.xml": await bomb(MB) } })),
  "a sheet of one long string, a million times": () => {
    const rows = `<row>${'<c t="s"><v>0</v></c>'.repeat(10_000)}</row>`.repeat(100);
    return rig().attach(xlsxOf({ A: rows }, { strings: [`<t>${"a".repeat(32_000)}</t>`] }));
  },
  "a sheet with a row of two million cells": () =>
    rig().attach(xlsxOf({ A: "" }, { parts: { "xl/0.xml": Buffer.alloc(8 * MB, "<c/>").fill("<row   >", 0, 8) } })),
  "a tool's output": () => yielding(256, "a line of output\n".repeat(MB / 16)),
  "a tool's chunks": () => yielding(1_000_000, toolReturn("a", { category: "map" })),
  async "waiting text"() {
    const { bot } = rig();
    for (let count = 0; count < 12; count++) await bot.post(`${count} `.padEnd(MB - 100, "word "));
    await bot.run(() => bot.host.cloud.queues.inbox.messages.size <= 1);
    bot.crash();
    await bot.post("/stop");
    await bot.run(() => bot.host.cloud.queues.inbox.messages.size === 0);
    return (await bot.read()).messages.flatMap(({ role, text }) => (role === "assistant" ? text : [])).join("\n");
  },
  schedules() {
    async function run(_input, { schedules }) {
      for (let count = 0; count < 2000; count++) await schedules.create({ text: `Number ${count}`, in: "3d" });
    }
    return rig({ run }).ask();
  },
  async "a sender's rate"() {
    const { bot } = rig();
    for (let count = 0; count < 320; count++) await bot.post("Hello?");
    await bot.run();
    return (await bot.read()).messages.find(({ role }) => role === "assistant").text;
  },
};

const before = process.cpuUsage();
const said = await CASES[process.argv[2]]();
console.log(JSON.stringify({ said, cpuMs: cpuMsSince(before), peakMb: peakMb() }));
