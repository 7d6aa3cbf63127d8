import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { ClassicLevel } from "classic-level";
import * as z from "zod/mini";
import { codeOf, messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { checkFormat, parse, validate } from "../../shared/storage/format.ts";
import { FIRST_FORMAT } from "../../shared/storage/version.ts";
import { syncFolders } from "./durable.ts";

export interface DataFolder {
  path: string;
  /** Holds the queues. Its lock, which the system drops when the process dies, is the lock on the whole folder. */
  level: ClassicLevel<string, string>;
}

/** How other commands reach the host that is running on a folder. */
const HostFile = z.object({
  format: z.number(),
  agentFile: z.string(),
  cloudEnv: z.record(z.string(), z.optional(z.string())),
  /** Only `dev` may be joined. Any other host ends when its own command does. */
  dev: z.optional(
    z.object({
      url: z.string(),
      token: z.string(),
      model: z.optional(z.string()),
      sourceDigest: z.string(),
      /** How many versions of the agent it has served. */
      loads: z._default(z.number(), 1),
      /** The files of its latest attempt to load, and why that failed, if it did. */
      stamps: z._default(z.record(z.string(), z.string()), {}),
      problem: z.optional(z.string()),
    }),
  ),
});
export type HostFile = z.infer<typeof HostFile>;

/** Where the folder's console was last served. It outlasts the host, and only its owner can read it. */
const ConsoleFile = z.object({ port: z.int().check(z.gte(1), z.lte(65_535)), key: z.string().check(z.minLength(24)) });
type ConsoleFile = z.infer<typeof ConsoleFile>;

/** To keep out of git, in a folder that holds other things too. */
const OWN_FILES = "/.gitignore\n/queues/\n/table/\n/objects/\n/wakeloop-*.json\n";

const MARKER = "wakeloop-data.json";

export function isDataFolder(path: string): boolean {
  return existsSync(join(path, MARKER));
}

export async function openDataFolder(folder: string): Promise<DataFolder> {
  const path = resolve(folder);
  try {
    const firstMade = await mkdir(path, { recursive: true, mode: 0o700 });
    const present = await readdir(path);
    if (!present.includes(".gitignore"))
      await writeFile(join(path, ".gitignore"), present.length === 0 ? "*\n" : OWN_FILES);
    const marker = await readJson(path, MARKER, z.object({ format: z.number() }));
    if (marker !== undefined) checkFormat(marker.format, `The data folder ${path}`);
    const level = new ClassicLevel<string, string>(join(path, "queues"));
    await level.open();
    if (marker === undefined) await writeJson(path, MARKER, { format: FIRST_FORMAT });
    await removeHostFile(path);
    await syncFolders(path, firstMade === undefined ? path : dirname(firstMade));
    return { path, level };
  } catch (error) {
    if (error instanceof WakeloopError) throw error;
    const cause = (error instanceof Error && error.cause) || error;
    throw codeOf(cause) === "LEVEL_LOCKED"
      ? new WakeloopError(
          "E_DATA_IN_USE",
          `Another wakeloop is using ${path}. Stop it, or choose another folder with --data.`,
        )
      : new WakeloopError(
          "E_DATA",
          `${path} cannot be used for data (${messageOf(cause)}). Choose another folder with --data.`,
        );
  }
}

export function writeHostFile(path: string, host: Omit<HostFile, "format">): Promise<void> {
  return writeJson(path, "wakeloop-host.json", { format: FIRST_FORMAT, ...host });
}

export function readHostFile(path: string): Promise<HostFile | undefined> {
  return readJson(path, "wakeloop-host.json", HostFile);
}

export function removeHostFile(path: string): Promise<void> {
  return rm(join(path, "wakeloop-host.json"), { force: true });
}

export function writeConsoleFile(path: string, door: ConsoleFile): Promise<void> {
  return writeJson(path, "wakeloop-console.json", door);
}

export function readConsoleFile(path: string): Promise<ConsoleFile | undefined> {
  return readJson(path, "wakeloop-console.json", ConsoleFile);
}

async function readJson<T>(folder: string, name: string, schema: z.ZodMiniType<T>): Promise<T | undefined> {
  const file = join(folder, name);
  const text = await readFile(file, "utf8").catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return undefined;
  });
  return text === undefined ? undefined : validate(schema, parse(text, file), file);
}

async function writeJson(folder: string, name: string, value: unknown): Promise<void> {
  const file = join(folder, name);
  await writeFile(`${file}.new`, `${JSON.stringify(value)}\n`, { mode: 0o600, flush: true });
  await rename(`${file}.new`, file);
}
