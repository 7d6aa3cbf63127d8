import { mkdir, mkdtemp, readFile, stat, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { codeOf, messageOf, WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { fileName, numbered } from "../shared/base/text/file-name.ts";
import { ATTACHMENTS_MAX, FILE_BYTES_MAX } from "../shared/storage/files.ts";

// The files that a command takes from this machine, and those that it leaves there.

export interface LocalFile {
  name: string;
  bytes: Buffer<ArrayBuffer>;
}

/** A name may have 255 bytes, and a number may yet be added. */
const NAME_BYTES_MAX = 240;
const ENDING_CHARS = 16;

/** `earlier` is how many files its message has already. */
export async function readAttachment(path: string, earlier = 0): Promise<LocalFile> {
  const refusal = (why: string): WakeloopError => new WakeloopError("E_USAGE", `${path} cannot be attached: ${why}`);
  const unreadable = (error: unknown): never => {
    throw refusal(`${codeOf(error) === "ENOENT" ? "there is no such file" : messageOf(error)}. Check its path.`);
  };
  if (earlier >= ATTACHMENTS_MAX) throw refusal(`a message may have ${ATTACHMENTS_MAX} files. Send it with another.`);
  const found = await stat(path).catch(unreadable);
  if (!found.isFile()) throw refusal("it is not a plain file. Name each file by itself.");
  if (found.size > FILE_BYTES_MAX) throw refusal(`it is over ${count(FILE_BYTES_MAX, "byte")}. Split it.`);
  return { name: basename(path), bytes: await readFile(path).catch(unreadable) };
}

/** As a shell would read it, since a terminal quotes or escapes the path of a file that is dropped on it. */
export function typedPath(typed: string): string {
  const quoted = /^(["'])(.*)\1$/.exec(typed)?.[2];
  const path = quoted ?? (process.platform === "win32" ? typed : typed.replace(/\\(.)/g, "$1"));
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : path;
}

/**
 * Saves files whose names a model chose. By default they go outside the project, since even in a hidden folder of it
 * a test runner would find and run one. Nothing is overwritten, and no link is followed.
 */
export class Downloads {
  #folder: string | undefined;

  constructor(folder?: string) {
    this.#folder = folder && resolve(folder);
  }

  /** Resolves with its path. */
  async save(given: string, bytes: Uint8Array): Promise<string> {
    this.#folder ??= await mkdtemp(join(tmpdir(), "wakeloop-files-"));
    await mkdir(this.#folder, { recursive: true });
    const [wanted, taken] = [safeName(given), new Set<string>()];
    for (let name = wanted; ; name = numbered(wanted, taken.add(name))) {
      const path = join(this.#folder, name);
      try {
        await writeFile(path, bytes, { flag: "wx" });
        return path;
      } catch (error) {
        if (codeOf(error) !== "EEXIST") throw error;
      }
    }
  }
}

/** Never a hidden file, such as .env, nor a name that some file system refuses. */
function safeName(given: string): string {
  const chars = [...(fileName(given).replace(/^[.-]|[<>:"|?*]/g, "_") || "file")];
  while (Buffer.byteLength(chars.join("")) > NAME_BYTES_MAX) chars.splice(-ENDING_CHARS, 1);
  return chars.join("");
}
