import { STATUS_CODES } from "node:http";
import { messageOf, WakeloopError } from "../../base/errors.ts";
import { abridge, count } from "../../base/text/cut.ts";
import { decodeText } from "../../base/text/decode.ts";
import { pagesOf } from "../../base/text/pdf.ts";
import { type Download, type DownloadOptions, download } from "./download.ts";

export interface Content {
  text: string;
  /** Whether a line that begins with `#` is a heading. */
  isMarkdown: boolean;
  title?: string;
  /** What the model should know about how it was read. */
  note?: string;
}

export interface Page extends Content {
  url: string;
}

const ERROR_TOKENS_MAX = 150;
const VAGUE_TYPE = /^$|octet-stream|unknown/;
const HTML_START = /^\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body|title|meta|h1|div|p)(?![a-z])/i;

export async function fetchPage(url: URL, options: DownloadOptions): Promise<Page> {
  const answer = await download(url, options);
  if (answer.status >= 300) throw await statusError(answer, options);
  return { ...(await contentOf(answer, options)), url: answer.url.href };
}

/** The body of an error often says what to do about it. */
async function statusError(answer: Download, options: DownloadOptions): Promise<WakeloopError> {
  const { url, status } = answer;
  const { text } = await contentOf(answer, options).catch(() => ({ text: "" }));
  const next = status === 429 || status >= 500 ? "Try again later." : "Check the URL, or try another source.";
  const said = text.trim() && ` It said: ${abridge(text.trim(), ERROR_TOKENS_MAX)}`;
  const name = `${status} ${STATUS_CODES[status] ?? ""}`.trim();
  return new WakeloopError("E_WEB_STATUS", `${url.href} answered ${name}. ${next}${said}`);
}

async function contentOf({ url, contentType, bytes }: Download, options: DownloadOptions): Promise<Content> {
  const type = contentType.replace(/;.*/s, "").trim().toLowerCase();
  if (bytes.toString("latin1", 0, 5) === "%PDF-" || (type === "application/pdf" && bytes.includes("%PDF-"))) {
    return readPdf(url, bytes, options);
  }
  const isHtml = type.includes("html") || (VAGUE_TYPE.test(type) && HTML_START.test(bytes.toString("utf8", 0, 1024)));
  const decoded = await decodeText(bytes, contentType, isHtml || type.endsWith("xml")).catch((error: unknown) => {
    if (!(error instanceof RangeError)) throw error;
    throw new WakeloopError("E_WEB_TYPE", `${url.href} is in a charset that browsers do not read. Try another source.`);
  });
  const text = decoded.replaceAll("\r\n", "\n");
  if (isBinary(text)) {
    throw new WakeloopError(
      "E_WEB_TYPE",
      `${url.href} is not text (${type || "no type"}, ${count(bytes.length, "byte")}). Fetch HTML, PDF, JSON or text.`,
    );
  }
  if (isHtml) return (await import("./html.ts")).readHtml(text, url);
  return { text, isMarkdown: type.includes("markdown") || /\.mdx?$/i.test(url.pathname) };
}

/** Servers give source files all manner of types, so the content decides. */
function isBinary(text: string): boolean {
  const start = text.slice(0, 4096);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
  return (start.match(/[\x00-\x08\x0e-\x1a\x1c-\x1f]/g)?.length ?? 0) > start.length / 50;
}

async function readPdf(url: URL, bytes: Buffer, { bytesMax, signal }: DownloadOptions): Promise<Content> {
  let [text, pages] = ["", 0];
  try {
    for await (const page of pagesOf(bytes, signal)) {
      signal.throwIfAborted();
      pages += 1;
      if (page.trim()) text += `## Page ${pages}\n\n${page.trim()}\n\n`;
      if (text.length > bytesMax) return { text, isMarkdown: true, note: `Pages after ${pages} are over the limit.` };
    }
  } catch (error) {
    signal.throwIfAborted();
    const cause = messageOf(error).replace(/\.$/, "");
    if (text) return { text, isMarkdown: true, note: `Pages after ${pages} cannot be read: ${cause}.` };
    throw new WakeloopError("E_WEB_PDF", `${url.href} cannot be read as a PDF: ${cause}. Try another source.`);
  }
  return { text: text.trimEnd(), isMarkdown: true, note: text ? undefined : "This PDF has no text. It may be a scan." };
}
