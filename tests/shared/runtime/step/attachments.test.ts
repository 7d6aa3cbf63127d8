import { encode } from "iconv-lite";
import { expect, test } from "vitest";
import { telegram } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { sendToInbox } from "../../../../shared/storage/queue/send.ts";
import { setUp, textIn } from "../../../support/agents.ts";
import { pdfWith } from "../../../support/files.ts";
import { docxOf, docxWith, pptxOf, shape, xlsxOf, zipOf } from "../../../support/office.js";

/** What the person is told of a file, and the model's prompt, if it was asked. */
async function attach(name, bytes) {
  const channels = [telegram({ token: secret("TOKEN"), webhookSecret: secret("TOKEN"), allow: "anyone" })];
  const { bot, model } = setUp(["Read."], { channels, secrets: { TOKEN: "a-token" } });
  const said = [];
  const send = async ({ text }) => said.push(text) && { kind: "sent" };
  bot.host.couriers = { telegram: { download: async () => new Response(bytes), send } };
  const incoming = { kind: "message", id: "1", conversation: "1", target: "1", sender: { id: "1" }, text: "" };
  await sendToInbox(bot.host.cloud.ports(), "test", {
    kind: "incoming",
    session: "telegram:1",
    channel: "telegram",
    incoming: { ...incoming, attachments: [{ name, ref: "1" }] },
    atMs: bot.clock.now(),
  });
  await bot.run();
  return { said, prompt: model.requests[0] && textIn(model.requests[0]) };
}

test.each([
  ["lease.docx", docxWith("Notice is 30 days"), "Notice is 30 days"],
  ["a name that says nothing", docxWith("Notice is 30 days"), "Notice is 30 days"],
  ["costs.xlsx", xlsxOf({ Costs: "<row><c><v>84</v></c></row>" }), "| 1 | 84 |"],
  ["plan.pptx", pptxOf({ shapes: shape("The plan") }), "[Slide 1]\nThe plan"],
  ["an export.xls", Buffer.from("a\tb\r1\t2"), "a\tb\n1\t2"],
  ["padded.csv", Buffer.from(`name,town\nJürgen\0,Köln\n${"Ana,Graz\n".repeat(9)}`), "\nJürgen,Köln"],
  ["partly scanned.pdf", pdfWith("Cover", ""), "[Page 2]\n(It holds no text, and may be a scan.)"],
])("the model gets the text of %s", async (name, bytes, expected) => {
  const { said, prompt } = await attach(name, bytes);
  expect([said, prompt]).toEqual([["Read."], expect.stringContaining(expected)]);
});

test.each([
  ["Shift_JIS", "品名,数量\nりんご,3"],
  ["windows-1252", "Größe,Grüße"],
  ["UTF-16LE", "name,count\napple,3"],
  ["UTF-16BE", "Имя,Число\nяблоко,3\nгруша,4"],
])("the model gets a table in %s, and is told of the guess", async (encoding, text) => {
  const { prompt } = await attach("a.csv", encode(text, encoding));
  expect(prompt).toContain(`guessed to be ${encoding}.`);
  expect(prompt).toContain(text);
});

const compound = (stream) =>
  Buffer.concat([Buffer.from("d0cf11e0a1b11ae10000", "hex"), Buffer.from(stream, "utf16le")]);
const sound = Buffer.from(Int16Array.from({ length: 4000 }, (_, index) => 20 + 20 * Math.sin(index)).buffer);

test.each([
  ["old.doc", compound("WordDocument"), "save it as .docx"],
  ["old.xls", compound("Workbook"), "save it as .docx, .xlsx"],
  ["open.odt", zipOf({ "content.xml": "<a/>" }), "save it as .docx"],
  ["locked.xlsx", compound("EncryptedPackage"), "a password, so please send a copy without one"],
  ["cut.docx", docxWith("Hello").subarray(0, -30), "damaged, so please save it anew"],
  ["photos.zip", zipOf({ "a.png": "" }), "I can read only"],
  ["a scrap with a NUL", Buffer.from("name,town\nJürgen\0,Köln\n"), "I can read only"],
  ["sound.raw", sound, "I can read only"],
  ["utf-32.txt", encode("Hello there", "utf-32le", { addBOM: true }), "I can read only"],
])("the person is told why %s is not read, with no request to the model", async (name, bytes, reason) => {
  const { said, prompt } = await attach(name, bytes);
  expect([said, prompt]).toEqual([[expect.stringMatching(`could not read ${name}: .*${reason}`)], undefined]);
});

const locked = pdfWith("Hello")
  .toString("latin1")
  .replace(
    "/Root",
    `/ID [(a) (a)] /Encrypt << /Filter /Standard /V 1 /R 2 /P 0 /O (${"o".repeat(32)}) /U (${"u".repeat(32)}) >> /Root`,
  );

test.each([
  ["broken.docx", docxOf("<w:p></secret>"), "it seems to be damaged, so please save it anew and send it again"],
  ["broken.pdf", Buffer.from("%PDF-1.4\n"), "it seems to be damaged, so please save it anew and send it again"],
  ["locked.pdf", Buffer.from(locked, "latin1"), "it is protected by a password, so please send a copy without one"],
  ["scan.pdf", pdfWith(""), "it holds no text and may be a scan, so please send its pages as images"],
])("%s fails once it is opened, with its name and the next step", async (name, bytes, reason) => {
  const { said, prompt } = await attach(name, bytes);
  expect(said).toEqual([`Sorry, I could not read ${name}: ${reason}.`, "Read."]);
  expect(prompt).toContain(`${name}: ${reason}`);
});
