import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { decodeBuffer } from "encoding-sniffer";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { GUESSES, guessDocument, sampleOf, snifferOptions } from "../../shared/base/text/decode.ts";
import { parseEnv } from "./env-syntax.ts";

/** The variables that came from a file, and not from the shell. */
const loaded = new Set<string>();

/** Adds each folder's `.env` to the environment. A variable that is already set keeps its value. */
export function loadEnvFiles(...folders: string[]): void {
  for (const file of new Set(folders.map((folder) => join(folder, ".env")))) {
    for (const [name, value] of Object.entries(readEnvFile(file))) {
      if (process.env[name] === undefined) loaded.add(name);
      process.env[name] ??= value;
    }
  }
}

/** Takes out what `loadEnvFiles` added, so that the files can be read afresh. It returns how to go back to now. */
export function unloadEnvFiles(): () => void {
  const before = [...loaded].map((name) => [name, process.env[name]] as const);
  for (const name of loaded) delete process.env[name];
  loaded.clear();
  return () => {
    unloadEnvFiles();
    for (const [name, value] of before) {
      loaded.add(name);
      if (value !== undefined) process.env[name] = value;
    }
  };
}

export function readEnvFile(file: string): Record<string, string> {
  // Python projects often have a folder of this name.
  return existsSync(file) && !statSync(file).isDirectory() ? parseEnv(decode(read(file)), file, process.env) : {};
}

/** Adds variables at the end, where they win over an empty one of the same name, and keeps all else that is there. */
export function addToEnvFile(file: string, variables: ReadonlyMap<string, string>): void {
  const bytes = existsSync(file) ? read(file) : Buffer.alloc(0);
  const old = decode(bytes);
  const end = old.includes("\r\n") ? "\r\n" : "\n";
  const lines = [...variables].map(([name, value]) => {
    // Other programs read this file too, and may cut a bare value at `#` or expand its `$`.
    const line = [...(/[#$]/.test(value) ? [] : [""]), "'", "`", '"']
      .map((quote) => `${name}=${quote}${value}${quote}`)
      .find((each) => readsAs(each, name, value));
    if (line === undefined)
      throw new WakeloopError(
        "E_ENV_FILE",
        `The value of ${name} cannot be written to ${file}. Set it in the environment.`,
      );
    return line + end;
  });
  const added = (old === "" || old.endsWith("\n") ? "" : end) + lines.join("");
  const isUtf16 = bytes.includes(0);
  writeFileSync(file, isUtf16 ? old + added : added, { mode: 0o600, flag: isUtf16 ? "w" : "a" });
}

function readsAs(line: string, name: string, value: string): boolean {
  try {
    return parseEnv(line, ".env")[name] === value;
  } catch {
    return false;
  }
}

/** `decodeText` without its waiting, which `testAgent` cannot do. */
function decode(bytes: Buffer): string {
  const detector = (): typeof import("jschardet") => createRequire(import.meta.url)("jschardet");
  const sample = sampleOf(bytes);
  const guess = bytes.includes(0)
    ? guessDocument(detector(), bytes)
    : sample && detector().detect(sample, GUESSES).encoding;
  return decodeBuffer(bytes, snifferOptions(guess ?? undefined));
}

function read(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new WakeloopError("E_ENV_FILE", `${file} cannot be read (${messageOf(error)}). Check its permissions.`);
  }
}
