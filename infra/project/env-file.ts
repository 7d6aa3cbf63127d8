import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import { messageOf, WakeloopError } from "../../shared/errors.ts";
import { decodeText } from "../../shared/text/decode.ts";

/** Adds each folder's `.env` to the environment. A variable that is already set keeps its value. */
export function loadEnvFiles(...folders: string[]): void {
  for (const file of new Set(folders.map((folder) => join(folder, ".env")))) {
    // Python projects often have a folder of this name.
    if (!existsSync(file) || statSync(file).isDirectory()) continue;
    for (const [name, value] of Object.entries(parse(read(file)))) process.env[name] ??= value;
  }
}

/** Adds variables at the end, where they win over an empty one of the same name, and keeps all else that is there. */
export function addToEnvFile(file: string, variables: ReadonlyMap<string, string>): void {
  const old = existsSync(file) ? read(file) : "";
  const end = old.includes("\r\n") ? "\r\n" : "\n";
  const lines = [...variables].map(([name, value]) => {
    const line = ["", "'", "`", '"']
      .map((quote) => `${name}=${quote}${value}${quote}`)
      .find((each) => parse(each)[name] === value);
    if (line === undefined)
      throw new WakeloopError(
        "E_ENV_FILE",
        `The value of ${name} cannot be written to ${file}. Set it in the environment.`,
      );
    return line + end;
  });
  const added = (old === "" || old.endsWith("\n") ? "" : end) + lines.join("");
  const isUtf16 = old !== "" && !isUtf8(readFileSync(file)) && readFileSync(file).includes(0);
  writeFileSync(file, isUtf16 ? old + added : added, { mode: 0o600, flag: isUtf16 ? "w" : "a" });
}

function read(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    throw new WakeloopError("E_ENV_FILE", `${file} cannot be read (${messageOf(error)}). Check its permissions.`);
  }
}
