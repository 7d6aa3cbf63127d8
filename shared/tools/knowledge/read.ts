import { readFile } from "node:fs/promises";
import { messageOf } from "../../base/errors.ts";
import { isText } from "../../base/text/bytes.ts";
import { decodeDocument, decodeText } from "../../base/text/decode.ts";
import { LOCKED, officeProblem } from "../../base/text/office/recognise.ts";
import { TOO_LARGE } from "../../base/text/pdf.ts";
import { holdsPrivateKey } from "../../base/text/secret-files.ts";
import { type Source, unreadable } from "./folder.ts";
import type { Passage } from "./format.ts";
import { readBlocks, readMarkdown } from "./markdown.ts";
import { Outline } from "./outline.ts";

/** `problem` finishes the sentence "It is left out, because …". */
export type Reading = { passages: Passage[] } | { problem: string };

const NOT_TEXT = "it is not text. Save it in UTF-8";
const HOLDS_KEY = "it holds a private key. Remove the key";
const CHARSET = /<meta\b[^<>]*charset|<\?xml\b[^<>]*encoding/i;

export async function readSource(source: Source): Promise<Reading> {
  const bytes = await readFile(source.file).catch((error: unknown) => {
    throw unreadable(source.file, error);
  });
  const outline = new Outline(source.path);
  try {
    await readInto(outline, source, bytes);
  } catch (error) {
    return { problem: causeOf(messageOf(error), source, bytes) };
  }
  const passages = outline.end();
  if (passages.length === 0 && source.kind === "pdf")
    return { problem: "it holds no text, and may be a scan. Put it through OCR" };
  return holdsPrivateKey(passages.map(({ text }) => text).join("\n")) ? { problem: HOLDS_KEY } : { passages };
}

async function readInto(outline: Outline, { kind, path }: Source, bytes: Buffer): Promise<void> {
  if (kind === "pdf") return (await import("./pdf.ts")).readPdf(bytes, outline);
  if (kind === "office") return (await import("./office.ts")).readOffice(bytes, outline);
  const isDeclared = kind === "html" && CHARSET.test(bytes.toString("latin1", 0, 16_384));
  const decoded = isDeclared ? await decodeText(bytes, "text/html") : (await decodeDocument(bytes)).text;
  if (decoded !== "" && !isText(decoded)) throw new Error(NOT_TEXT);
  const text = decoded.replace(/\r\n?/g, "\n");
  if (kind === "html") (await import("./html.ts")).readHtml(text, outline);
  else if (kind === "markdown") readMarkdown(text, outline, /\.mdx$/i.test(path));
  else if (kind === "table") outline.table(text.trim().split("\n"));
  else readBlocks(text, outline);
}

function causeOf(message: string, { path }: Source, bytes: Buffer): string {
  if (message === NOT_TEXT) return message;
  if (message === TOO_LARGE) return "it unpacks to more than can be read. Split it";
  const isLocked = message === "No password given" || officeProblem(path, bytes) === LOCKED;
  if (isLocked) return "it is protected by a password. Save a copy without one";
  return `it seems to be damaged (${message.slice(0, 200).replace(/\.$/, "")}). Save it anew`;
}
