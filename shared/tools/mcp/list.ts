import { createHash } from "node:crypto";
import * as z from "zod/mini";
import { messageOf, WakeloopError } from "../../base/errors.ts";
import { badOption, isRecord } from "../../base/options.ts";
import { abridge } from "../../base/text/cut.ts";
import { defineTool } from "../../index.ts";
import { type Connection, connect, inTime, unreachable } from "./connect.ts";
import { hide, type McpOptions, ownerOf, type Revealed, secretsIn } from "./options.ts";
import { repairSchema } from "./schema.ts";

/** All that a bundle holds of one tool. */
export interface Listed {
  name: string;
  remoteName: string;
  description: string;
  input: Record<string, unknown>;
  /** Changes with the server's definition of it, so that an approval does not carry over to another tool. */
  version: string;
  /** The server's own schema, if it asks for arguments to be repeated in headers. */
  headerSchema?: unknown;
  /** On the server's word. */
  isRepeatable: boolean;
}

type Entry = Record<string, unknown> & { name: string };

const PAGES_MAX = 200;
const NAME_CHARS_MAX = 64;
const DESCRIPTION_TOKENS_MAX = 1000;

/** The SDK's own schema refuses a whole page for one bad tool. */
const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.nullish(z.string()) });

export async function listTools(options: McpOptions): Promise<Listed[]> {
  const skip = (what: string, reason: string): [] => {
    console.warn(`Warning: ${ownerOf(options)}: ${what} is left out, because ${reason}.`);
    return [];
  };
  const entries = (await readEntries(options, secretsFromEnvironment(options))).flatMap((entry) =>
    isEntry(entry) ? [entry] : skip("a tool", "it has no name"),
  );
  const names = entries.map(({ name }) => name);
  checkChoice(options, names);
  const listed = entries.flatMap((entry, index) => {
    if (options.only?.includes(entry.name) === false || options.except?.includes(entry.name)) return [];
    const what = JSON.stringify(entry.name);
    if (names.indexOf(entry.name) !== index) return skip(`a second ${what}`, "the first has that name");
    try {
      return [describe(entry, nameFor(options.name, entry.name, names))];
    } catch (error) {
      return skip(what, messageOf(error));
    }
  });
  if (listed.length === 0) console.warn(`Warning: ${ownerOf(options)} gives the agent no tools.`);
  return listed;
}

function secretsFromEnvironment(options: McpOptions): Revealed {
  const names = Object.keys(secretsIn(options));
  const missing = names.filter((name) => !process.env[name]);
  if (missing.length === 0) return Object.fromEntries(names.map((name) => [name, process.env[name] ?? ""]));
  throw new WakeloopError(
    "E_SECRET_MISSING",
    `${ownerOf(options)} cannot list its tools without ${missing.join(" and ")}. Add that to .env or the environment.`,
  );
}

async function readEntries(options: McpOptions, secrets: Revealed): Promise<unknown[]> {
  const connection = await connect(options, secrets);
  try {
    return hideIn(await inTime(options, readPages(connection)), secrets) as unknown[];
  } catch (error) {
    throw unreachable(options, secrets, error, connection.transport);
  } finally {
    await connection.close();
  }
}

async function readPages({ client }: Connection): Promise<unknown[]> {
  if (client.getServerCapabilities()?.tools === undefined) return [];
  const entries: unknown[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < PAGES_MAX; pages++) {
    const { tools, nextCursor } = await client.request({ method: "tools/list", params: { cursor } }, Page);
    entries.push(...tools);
    if (!nextCursor) return entries;
    cursor = nextCursor;
  }
  throw new Error(`its list of tools did not end within ${PAGES_MAX} pages`);
}

function hideIn(value: unknown, secrets: Revealed): unknown {
  if (typeof value === "string") return hide(value, secrets);
  if (Array.isArray(value)) return value.map((item) => hideIn(item, secrets));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [hide(key, secrets), hideIn(item, secrets)]));
}

function isEntry(entry: unknown): entry is Entry {
  return isRecord(entry) && typeof entry.name === "string" && entry.name !== "";
}

/** A misspelt `except` would otherwise offer the very tool that it was meant to keep back. */
function checkChoice(options: McpOptions, names: string[]): void {
  const unknown = [...(options.only ?? []), ...(options.except ?? [])].find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw badOption(ownerOf(options), `it has no tool "${unknown}". Choose from ${JSON.stringify(names)}.`);
}

/** The suffix comes from the name and not from its place, so that a reordered list renames nothing. */
function nameFor(prefix: string, remoteName: string, remoteNames: string[]): string {
  const plain = (name: string): string => name.replace(/[^\w-]+/g, "_");
  const name = `${prefix}_${plain(remoteName)}`;
  const isTaken =
    plain(remoteName) !== remoteName &&
    remoteNames.some((other) => other !== remoteName && plain(other) === plain(remoteName));
  if (name.length <= NAME_CHARS_MAX && !isTaken) return name;
  const suffix = `_${createHash("sha256").update(remoteName).digest("hex").slice(0, 8)}`;
  return name.slice(0, NAME_CHARS_MAX - suffix.length) + suffix;
}

function describe(entry: Entry, name: string): Listed {
  if (isRecord(entry.execution) && entry.execution.taskSupport === "required") {
    throw new Error("it runs only as an MCP task");
  }
  const hints = isRecord(entry.annotations) ? entry.annotations : {};
  const text = [entry.description, entry.title, entry.name].find((each) => typeof each === "string" && each.trim());
  const description = abridge(String(text ?? name).toWellFormed(), DESCRIPTION_TOKENS_MAX);
  const definition = { name, description, input: repairSchema(entry.inputSchema) };
  // Whatever it refuses must be found here, where it costs only this tool.
  defineTool({ ...definition, run() {} });
  const isRepeatable = hints.readOnlyHint === true || hints.idempotentHint === true;
  const headerSchema = JSON.stringify(entry.inputSchema)?.includes('"x-mcp-header"') ? entry.inputSchema : undefined;
  return { ...definition, remoteName: entry.name, version: versionOf(entry), headerSchema, isRepeatable };
}

/** Icons and `_meta` say nothing of what a call does, and nor does the order of keys. */
function versionOf({ icons: _icons, _meta, ...definition }: Entry): string {
  const sorted = (_key: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(definition, sorted)).digest("hex").slice(0, 12);
}
