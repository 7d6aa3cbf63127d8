import { EventEmitter, on } from "node:events";
import { Worker } from "node:worker_threads";
import { codeOf, messageOf } from "../errors.ts";

const MB = 1024 * 1024;
/** What one of a PDF's inner streams may unpack to. Those of its images are never unpacked. */
export const STREAM_BYTES_MAX = 24 * MB;
export const TEXT_CHARS_MAX = 16 * MB;
/** A stream is held twice for a moment, in pieces and whole. */
const BUFFERS_BYTES_MAX = 2 * STREAM_BYTES_MAX + 8 * MB;
const HEAP_MB_MAX = 128;

export const TOO_LARGE = "its contents unpack to more than can be read, so it must be split or saved anew";

/**
 * The parser has no limits, swallows errors and never waits, so it gets a thread that can be ended. Whatever the
 * filter or cipher, a stream is unpacked by a `DecompressionStream` or into a `Uint8Array`, so both are watched there.
 * This is text because a bundler would rewrite a function.
 */
const THREAD = `
const { parentPort, workerData: { url, bytes } } = require("node:worker_threads");
const bytesMax = bytes.length + ${BUFFERS_BYTES_MAX};
function allow(size, more) {
  if (size > ${STREAM_BYTES_MAX}) process.exit(1);
  const isOver = () => process.memoryUsage().arrayBuffers + more > bytesMax;
  if (more < 65536 || !isOver()) return;
  // What earlier pages have left must not count. A second collection waits for the first to free it.
  require("node:v8").setFlagsFromString("--expose-gc");
  const collect = require("node:vm").runInNewContext("gc");
  collect();
  collect();
  if (isOver()) process.exit(1);
}
const Unpacker = DecompressionStream;
// All of a page's streams are unpacked at once, so they are counted together.
let unpacked = 0;
globalThis.DecompressionStream = function (format) {
  const { readable, writable } = new Unpacker(format);
  let size = 0;
  function transform(chunk, next) {
    size += chunk.length;
    unpacked += chunk.length;
    allow(size, unpacked % ${MB} < chunk.length ? ${MB} : 0);
    next.enqueue(chunk);
  }
  return { readable: readable.pipeThrough(new TransformStream({ transform })), writable };
};
globalThis.Uint8Array = new Proxy(Uint8Array, {
  construct(target, args, asked) {
    if (typeof args[0] === "number") allow(args[0], args[0]);
    return asked === Uint8Array ? new target(...args) : Reflect.construct(target, args, asked);
  },
});
import(url).then(async ({ getDocumentProxy }) => {
  const pdf = await getDocumentProxy(bytes, { verbosity: 0 });
  for (let number = 1; number <= pdf.numPages; number++) {
    const page = await pdf.getPage(number);
    const { items } = await page.getTextContent();
    page.cleanup();
    parentPort.postMessage({ text: items.map(({ str = "", hasEOL }) => (hasEOL ? str + "\\n" : str)).join("") });
    await new Promise((resolve) => parentPort.once("message", resolve));
  }
  return {};
}).catch((error) => ({ problem: String(error?.message ?? error) })).then((end) => parentPort.postMessage(end));
// What the parser began for a page and then gave up must not end the others.
process.on("unhandledRejection", () => {});
`;

/** The text of each page. It throws once the PDF proves damaged or too large, or `signal` aborts. */
export async function* pagesOf(given: Uint8Array, signal?: AbortSignal): AsyncGenerator<string, void> {
  const bytes = new Uint8Array(given);
  const thread = new Worker(THREAD, {
    eval: true,
    execArgv: [],
    workerData: { url: await parserUrl(), bytes },
    transferList: [bytes.buffer],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB_MAX, maxYoungGenerationSizeMb: 8 },
  });
  const answers = new EventEmitter();
  const end = (problem: string): boolean => answers.emit("answer", { problem });
  thread.on("message", (answer) => answers.emit("answer", answer));
  thread.on("error", (error) => end(codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? TOO_LARGE : messageOf(error)));
  thread.on("exit", (code) => end(code === 0 ? "it is damaged" : TOO_LARGE));
  let chars = 0;
  try {
    for await (const [answer] of on(answers, "answer", { signal })) {
      const { text, problem } = answer as { text?: string; problem?: string };
      if (problem !== undefined) throw new Error(problem);
      if (text === undefined) return;
      chars += text.length;
      if (chars > TEXT_CHARS_MAX) throw new Error(TOO_LARGE);
      yield text;
      thread.postMessage("next");
    }
  } finally {
    await thread.terminate();
  }
}

/** A thread loads only JavaScript, so where this runs from its TypeScript source, it gets the package itself. */
async function parserUrl(): Promise<string> {
  const { url } = await import("./pdf-parser.ts");
  return url.endsWith(".ts") ? "unpdf" : url;
}
