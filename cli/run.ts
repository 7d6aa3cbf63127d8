import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { loadProject } from "../infra/project/load-agent.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { parseImages } from "../shared/runtime/http/enclosures.ts";
import { readAttachment } from "./files.ts";
import { withDoor } from "./hosting.ts";
import { runTurn, VERDICT } from "./turn.ts";

export interface RunOptions {
  agent: string;
  data: string;
  session?: string;
  image: string[];
  file: string[];
  saveTo?: string;
}

const COMMAND = /^\/(stop|new|status)$/i;

export async function run(text: string, options: RunOptions): Promise<void> {
  if (text.trim() === "" && options.image.length + options.file.length === 0) {
    throw new WakeloopError("E_USAGE", 'The message is empty. Try: wakeloop run "Hello".');
  }
  const isVerdict = VERDICT.test(text.trim());
  if (options.session === undefined && (isVerdict || COMMAND.test(text.trim()))) {
    throw new WakeloopError(
      "E_USAGE",
      `${text.trim()} acts on a session, and this would start a new one. Name it with --session ID.`,
    );
  }
  const session = options.session ?? `run-${randomBytes(4).toString("hex")}`;
  const images = await Promise.all(options.image.map(readImage));
  const files = await Promise.all(options.file.map((path, index) => readAttachment(path, index)));
  const more = { images, files, saveTo: options.saveTo };
  await withDoor(
    await loadProject(options.agent),
    options.data,
    (door) => runTurn(door, session, text, more),
    isVerdict,
  );
}

async function readImage(path: string): Promise<string> {
  const base64 = await readFile(path, "base64").catch((error: unknown) => {
    throw new WakeloopError("E_USAGE", `The image ${path} cannot be read (${messageOf(error)}). Check its path.`);
  });
  try {
    parseImages([base64]);
  } catch {
    // The channel's own refusal speaks of data URLs, and names no file.
    throw new WakeloopError("E_USAGE", `${path} is not a PNG, JPEG, GIF or WebP image. Convert it to one.`);
  }
  return base64;
}
