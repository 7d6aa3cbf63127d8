import { extname } from "node:path";
import { MB, NAME_CHARS_MAX, READ_BYTES_MAX, WRITE_BYTES_MAX, WRITTEN_FILES_MAX } from "./limits.ts";
import type { RemoteFile, ScriptFile, Written } from "./script.ts";

const TYPES: Record<string, string> = {
  ".csv": "text/csv",
  ".tsv": "text/tab-separated-values",
  ".txt": "text/plain",
  ".md": "text/markdown",
  ".json": "application/json",
  ".png": "image/png",
};
/** A path, a control character, or a mark that turns the text around and so hides the ending. */
const NOT_PLAIN = /[/\\\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]|^\s|[\s.]$/u;

/** The files that the code sees: the session's, under those that tools gave and that it wrote. */
export class Folder {
  readonly #files = new Map<string, ScriptFile>();
  readonly #written = new Map<string, Written>();
  readonly #everWritten = new Set<string>();
  readonly #fetch: (id: number) => Promise<Uint8Array>;

  constructor(files: RemoteFile[], fetch: (id: number) => Promise<Uint8Array>) {
    this.#fetch = fetch;
    this.add(files);
  }

  get written(): Written[] {
    return [...this.#written.values()];
  }

  forgetWritten(): void {
    this.#written.clear();
  }

  add(files: RemoteFile[]): void {
    for (const { id, ...file } of files) {
      this.#files.set(keyOf(file.name), { ...file, read: () => this.#fetch(id) });
      this.#written.delete(keyOf(file.name));
    }
  }

  list(): Omit<ScriptFile, "read">[] {
    return [...this.#files.values()].map(({ name, type, size }) => ({ name, type, size }));
  }

  async read(name: string): Promise<Buffer> {
    const file = this.#files.get(keyOf(name));
    if (file === undefined) {
      const names = this.list().map((each) => JSON.stringify(each.name));
      throw new Error(`There is no file "${name}". The files are: ${names.join(", ") || "none"}.`);
    }
    if (file.size > READ_BYTES_MAX)
      throw new Error(`"${name}" is over the ${READ_BYTES_MAX / MB} MB that code can read. Ask for a smaller file.`);
    const { buffer, byteOffset, length } = await file.read();
    return Buffer.from(buffer, byteOffset, length);
  }

  write(name: string, data: Uint8Array, isPicture = false): void {
    const key = keyOf(name);
    if (name === "" || name.length > NAME_CHARS_MAX || NOT_PLAIN.test(name))
      throw new Error(`A file needs a plain name of up to ${NAME_CHARS_MAX} characters, with no folder: "table.csv".`);
    checkSize(name, data.length);
    if (!this.#everWritten.has(key) && this.#everWritten.size === WRITTEN_FILES_MAX)
      throw new Error(`The code may write ${WRITTEN_FILES_MAX} files in one run. Put more into each.`);
    // A copy has a buffer of its own, which can be handed to the main thread.
    const bytes = new Uint8Array(data);
    const type = TYPES[extname(name).toLowerCase()] ?? "application/octet-stream";
    this.#everWritten.add(key);
    this.#written.set(key, { name, bytes, isPicture });
    this.#files.set(key, { name, type, size: bytes.length, read: async () => bytes });
  }
}

export function checkSize(name: string, size: number): void {
  if (size > WRITE_BYTES_MAX)
    throw new Error(`"${name}" would be over the ${WRITE_BYTES_MAX / MB} MB that a file may have. Split it.`);
}

/** A Mac spells `é` as two characters, and a model as one. */
function keyOf(name: string): string {
  return name.normalize();
}
