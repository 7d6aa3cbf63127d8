import { existsSync, readFileSync, statSync } from "node:fs";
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

function read(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    throw new WakeloopError("E_ENV_FILE", `${file} cannot be read (${messageOf(error)}). Check its permissions.`);
  }
}
