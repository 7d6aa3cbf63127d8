import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { codeOf } from "../../errors.ts";
import { TOO_LARGE } from "../pdf.ts";

/** Word's reader holds a whole document as a tree, at about forty times the size of its XML. */
const HEAP_MB_MAX = 384;

/** This is text because a bundler would rewrite a function. */
const THREAD = `
const { parentPort, workerData: { url, bytes } } = require("node:worker_threads");
import(url).then(async ({ read }) => parentPort.postMessage(await read(bytes)));
`;

/**
 * The text of a Word, Excel or PowerPoint file, read in a thread, which bounds the parsers' memory and can be ended.
 * It throws once the file proves damaged or too large, or `signal` aborts.
 */
export async function textOfOffice(bytes: Uint8Array, signal?: AbortSignal): Promise<string> {
  const { read, url } = await import("./read.ts");
  // A thread loads only JavaScript, so there is none where this runs from its TypeScript source.
  if (url.endsWith(".ts")) return read(bytes);
  const thread = new Worker(THREAD, {
    eval: true,
    // Whatever the host's own flags say, a failed reading must end the thread.
    execArgv: ["--unhandled-rejections=strict"],
    workerData: { url, bytes },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB_MAX, maxYoungGenerationSizeMb: 16 },
  });
  thread.on("exit", () => thread.emit("error", new Error("The reader ended with no answer."))).on("error", () => {});
  try {
    const [text] = await once(thread, "message", { signal });
    return text;
  } catch (error) {
    throw codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? new Error(TOO_LARGE) : error;
  } finally {
    await thread.terminate();
  }
}
