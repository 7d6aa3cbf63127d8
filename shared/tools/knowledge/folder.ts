import { existsSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { extname, isAbsolute, join, relative, sep } from "node:path";
import { codeOf, type WakeloopError } from "../../base/errors.ts";
import { badOption } from "../../base/options.ts";
import { count } from "../../base/text/cut.ts";
import { looksSecret } from "../../base/text/secret-files.ts";
import { sum } from "../../base/text/tokens.ts";
import { dataFinder } from "../git/secrets.ts";
import { isClutter } from "../skills/disk.ts";

const MB = 1_048_576;
const ENTRIES_MAX = 20_000;
const FILE_MB_MAX = 100;
const ALL_MB_MAX = 1000;
/** With its index, it must leave room in the 250 MB of a function. */
const TEXT_MB_MAX = 80;

const KINDS = {
  markdown: /^\.(md|mdx|markdown|mdown|mkd)$/i,
  text: /^\.(txt|text|rst)$/i,
  table: /^\.[ct]sv$/i,
  html: /^\.x?html?$/i,
  pdf: /^\.pdf$/i,
  office: /^\.(doc|xls|ppt)[xm]$/i,
};
/** Documents all the same, which their owner will expect to be searched. */
const OTHER_FORMAT = /^\.(doc|xlsb?|ppt|od[tsp]|rtf|epub|pages|numbers|adoc|asciidoc|org|tex)$/i;

export type Kind = keyof typeof KINDS;

export interface Source {
  file: string;
  /** From the folder, with "/". */
  path: string;
  kind: Kind;
  bytes: number;
  /** It changes whenever the file does. */
  stamp: string;
}

/** The documents, in an order that is the same on every machine. It opens none, so too many are refused quickly. */
export function listSources(folder: string, watch: (path: string) => void): Source[] {
  watch(folder);
  if (!existsSync(folder) || !statSync(folder).isDirectory()) {
    throw refusal(
      folder,
      'is not a folder. Make it, or correct "folder", which starts from the file that calls knowledge().',
    );
  }
  const sources = [...documentsIn(folder, watch)];
  if (sources.length === 0) throw refusal(folder, "holds no document. Add Markdown, text, HTML, PDF or Office files.");
  const bytesOf = (...kinds: string[]): number => sum(sources, ({ kind, bytes }) => (kinds.includes(kind) ? bytes : 0));
  checkText(folder, bytesOf("markdown", "text", "table"));
  if (bytesOf(...Object.keys(KINDS)) > ALL_MB_MAX * MB)
    throw refusal(folder, `holds over ${ALL_MB_MAX.toLocaleString("en-US")} MB of documents. Remove some.`);
  return sources;
}

function* documentsIn(folder: string, watch: (path: string) => void): Generator<Source, void> {
  const root = realpathSync(folder);
  const isData = dataFinder(root);
  let entries = 0;

  function* walk(file: string): Generator<Source, void> {
    const kind = kindOf(file);
    if (kind !== undefined) watch(file);
    const stats = statsOf(file, kind !== undefined);
    if (stats?.isFile() && OTHER_FORMAT.test(extname(file)))
      return leaveOut(file, "its format cannot be read. Save it as Markdown, .docx, .xlsx, .pptx or PDF");
    if (stats === undefined || !(stats.isDirectory() || (stats.isFile() && kind !== undefined))) return;
    const [path, target] = [relative(folder, file), relative(root, realpathSync(file))];
    if (target.split(sep)[0] === ".." || isAbsolute(target))
      return leaveOut(file, "it is a link that leaves the folder. Put a copy in its place");
    if (target.split(sep).some(isClutter))
      return leaveOut(file, "it is a link to a hidden file. Put a copy in its place");
    // What a link leads to is found in its own place, unless it has no document's name there.
    const isElsewhere =
      target.normalize() !== path.normalize() && (stats.isDirectory() || kindOf(target) !== undefined);
    if (isElsewhere || isData(target)) return;
    if (stats.isDirectory()) {
      watch(file);
      const names = namesIn(file);
      entries += names.length;
      if (entries > ENTRIES_MAX)
        throw refusal(folder, `holds over ${count(ENTRIES_MAX, "file")} and folders. Name one with only documents.`);
      for (const name of names) yield* walk(join(file, name));
    } else if ([path, target].map(portable).some(looksSecret))
      leaveOut(file, "its name says that it may hold a secret. If not, rename it");
    else if (stats.size > FILE_MB_MAX * MB) throw refusal(file, `is over ${FILE_MB_MAX} MB. Split it, or remove it.`);
    else {
      const stamp = [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
      yield { file, path: portable(path), kind: kind as Kind, bytes: stats.size, stamp };
    }
  }
  yield* walk(folder);
}

function kindOf(file: string): Kind | undefined {
  return (Object.keys(KINDS) as Kind[]).find((kind) => KINDS[kind].test(extname(file)));
}

function statsOf(file: string, isDocument: boolean): Stats | undefined {
  try {
    return statSync(file);
  } catch (error) {
    if (!["ENOENT", "ELOOP"].includes(String(codeOf(error)))) throw unreadable(file, error);
    if (isDocument) leaveOut(file, "it is a link to nothing. Mend it or remove it");
    return undefined;
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => !isClutter(name))
      .sort();
  } catch (error) {
    throw unreadable(folder, error);
  }
}

/** Windows has another separator, and macOS another spelling of accents. */
function portable(path: string): string {
  return path.replaceAll(sep, "/").normalize();
}

export function checkText(folder: string, bytes: number): void {
  if (bytes > TEXT_MB_MAX * MB) throw refusal(folder, `holds over ${TEXT_MB_MAX} MB of text. Remove some documents.`);
}

export function unreadable(file: string, error: unknown): WakeloopError {
  return refusal(file, `cannot be read (${codeOf(error)}). Check its permissions.`);
}

export function refusal(path: string, problem: string): WakeloopError {
  return badOption("knowledge", `${path} ${problem}`);
}

export function leaveOut(file: string, cause: string): void {
  console.warn(`Warning: knowledge: ${file} is left out, because ${cause}.`);
}
