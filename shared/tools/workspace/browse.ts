import { readdir, stat } from "node:fs/promises";
import { join, posix } from "node:path";
import { createContext, Script } from "node:vm";
import { messageOf } from "../../base/errors.ts";
import { abridge, boundary, count } from "../../base/text/cut.ts";
import { linesOf, readText } from "./files.ts";
import { globToRegExp } from "./glob.ts";
import type { Place, Root } from "./root.ts";

const FILES_MAX = 100_000;
const LISTED_MAX = 200;
const MATCHES_MAX = 100;
const VIEW_LINES_MAX = 500;
const VIEW_CHARS_MAX = 40_000;
const MATCH_MS = 1000;
const SEARCH_MS = 30_000;

export function view(text: string, first = 1, last = Number.POSITIVE_INFINITY): string {
  const lines = linesOf(text);
  if (lines.length === 0) return "The file is empty.";
  if (first > Math.min(last, lines.length)) {
    throw new Error(`The file has ${count(lines.length, "line")}. Give a "line" among them, and not after "end_line".`);
  }
  const end = Math.min(last, lines.length);
  let [page, at] = ["", first];
  for (; at <= end && at < first + VIEW_LINES_MAX && page.length < VIEW_CHARS_MAX; at++) {
    page += `${at}\t${abridge(lines[at - 1] ?? "", 1000)}\n`;
  }
  return at > end ? page.slice(0, -1) : `${page}[The file has ${count(lines.length, "line")}. Go on with line ${at}.]`;
}

export async function list(root: Root, folder: Place, glob: string | undefined): Promise<string> {
  const { names, notes } = await namesIn(root, folder, glob);
  const rows: string[] = [];
  const isFolded = names.length > LISTED_MAX && glob === undefined;
  for (const [name, files] of isFolded ? foldersOf(folder, names) : names.map((each) => [each, 0] as const)) {
    const place = root.find(name);
    if (place === undefined || !(await stat(place.file).catch(() => false))) continue;
    if (rows.length === LISTED_MAX) {
      notes.push('[There are more. Narrow "path" or "glob".]');
      break;
    }
    rows.push(files > 0 ? `${name}/ (${count(files, "file")})` : name);
  }
  return [rows.join("\n") || "There are no such files.", ...notes].join("\n");
}

export async function search(root: Root, folder: Place, pattern: string, glob: string | undefined): Promise<string> {
  const expression = compile(pattern);
  const { names, notes } = await namesIn(root, folder, glob);
  const untilMs = Date.now() + SEARCH_MS;
  const rows: string[] = [];
  let unread = 0;
  for (const name of names) {
    root.signal.throwIfAborted();
    if (rows.length > MATCHES_MAX || Date.now() > untilMs) break;
    const place = root.find(name);
    const text = place && (await readText(place).catch(() => void unread++));
    if (!text) continue;
    const lines = linesOf(text);
    for (const [index, column] of columnsOf(expression, lines).entries()) {
      if (column >= 0 && rows.push(`${name}:${index + 1}: ${excerpt(lines[index] ?? "", column)}`) > MATCHES_MAX) break;
    }
  }
  if (rows.length > MATCHES_MAX || Date.now() > untilMs) {
    notes.push('[The search stopped here. Narrow "pattern", "path" or "glob".]');
  }
  if (unread > 0) notes.push(`[Not searched: ${count(unread, "file")}, binary, secret, over 5 MB or unreadable.]`);
  return [rows.slice(0, MATCHES_MAX).join("\n") || "Nothing matches.", ...notes].join("\n");
}

function compile(pattern: string): RegExp {
  try {
    return new RegExp(pattern, /\p{Lu}/u.test(pattern.replace(/\\./g, "")) ? "" : "i");
  } catch (error) {
    throw new Error(`${messageOf(error)}. Put a backslash before a character that is meant as itself.`);
  }
}

function excerpt(line: string, column: number): string {
  const start = line.length > 200 && column > 80 ? boundary(line, column - 80) : 0;
  return (start > 0 ? "…" : "") + abridge(line.slice(start).trim(), 70);
}

const sandbox = createContext({});
const callWork = new Script("work()");

/** Where each text matches, or -1. Only a script's timeout can interrupt an expression that backtracks for ever. */
function columnsOf(expression: RegExp, texts: string[]): number[] {
  sandbox.work = () => texts.map((text) => text.search(expression));
  try {
    return callWork.runInContext(sandbox, { timeout: MATCH_MS });
  } catch {
    throw new Error("The pattern takes too long to match. Use a simpler one, with no repeat inside a repeat.");
  } finally {
    sandbox.work = undefined;
  }
}

/** The files that git does not ignore, or all where it knows of none. They have yet to pass the guard. */
async function namesIn(root: Root, folder: Place, glob?: string): Promise<{ names: string[]; notes: string[] }> {
  const stats = await stat(folder.file).catch(() => undefined);
  if (stats === undefined) throw new Error(`${folder.name} does not exist. List the folder above it.`);
  if (!stats.isDirectory()) return { names: [folder.name], notes: [] };
  // The tag that -t puts first keeps a leading space in a name from being trimmed.
  const known = await root.git(["ls-files", "-zt", "--cached", "--others", "--exclude-standard", "--", folder.name]);
  const tracked = (known?.split("\0") ?? []).map((row) => row.slice(2).replace(/\/$/, ""));
  const inside = [...new Set(tracked)].filter((name) => name !== "" && name !== folder.name);
  const all = (inside.length > 0 ? inside : await walk(root, folder)).sort();
  const names = all.slice(0, FILES_MAX);
  const columns = glob === undefined ? undefined : columnsOf(globToRegExp(glob), names);
  return {
    names: names.filter((_name, index) => columns?.[index] !== -1),
    notes: all.length > FILES_MAX ? [`[Only ${count(FILES_MAX, "file")} were looked at. Narrow "path".]`] : [],
  };
}

/** It follows no link, so it neither leaves the root nor goes round in a circle. */
async function walk(root: Root, start: Place): Promise<string[]> {
  const [names, folders] = [[] as string[], [start.name]];
  for (const folder of folders) {
    root.signal.throwIfAborted();
    if (names.length > FILES_MAX) break;
    for (const entry of await readdir(join(root.path, folder), { withFileTypes: true }).catch(() => [])) {
      const name = posix.join(folder, entry.name);
      if (!entry.isDirectory()) names.push(name);
      else if (entry.name !== "node_modules" && root.find(name)) folders.push(name);
    }
  }
  return names;
}

/** What lies directly in a folder, with the number of files under each. */
function foldersOf(folder: Place, names: string[]): Map<string, number> {
  const children = new Map<string, number>();
  for (const name of names) {
    const slash = name.indexOf("/", folder.name === "." ? 0 : folder.name.length + 1);
    const child = slash < 0 ? name : name.slice(0, slash);
    children.set(child, slash < 0 ? 0 : (children.get(child) ?? 0) + 1);
  }
  return children;
}
