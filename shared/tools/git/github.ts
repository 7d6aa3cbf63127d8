import { createHash } from "node:crypto";
import * as z from "zod";
import { count } from "../../base/text/cut.ts";
import { type ToolReturn, toolReturn } from "../../index.ts";
import { type Api, get } from "./github-api.ts";
import { entryOf, headerOf, type Patch, quoted, someOf } from "./patches.ts";
import { checkPaths, isUnder, type Matcher, within } from "./paths.ts";
import { screened } from "./withheld.ts";

export const GitHubInput = z.object({
  repository: z.string().nullish().describe("As owner/name. Not needed if only one can be read."),
  pullRequest: z.int().positive().nullish().describe("The number of a pull request."),
  from: z.string().nullish().describe("In place of a pull request: the base branch, tag or commit."),
  to: z.string().nullish().describe("The branch, tag or commit to compare with the base."),
  paths: z.array(z.string()).nullish().describe("Only these files or folders. Exact names, not patterns."),
});
export type GitHubInput = z.infer<typeof GitHubInput>;

const File = z.object({
  filename: z.string(),
  previous_filename: z.string().nullish(),
  status: z.string(),
  additions: z.number(),
  deletions: z.number(),
  patch: z.string().nullish(),
});
type File = z.infer<typeof File>;
const Commit = z.object({ sha: z.string() });
const Pull = z.object({ head: Commit, base: Commit, changed_files: z.number() });
const Comparison = z.object({ files: z.array(File) });

/** Files from the one at `start` on. `version` differs if they are of other changes, and `cut` says what is missing. */
interface Page {
  start: number;
  files: File[];
  version: string;
  cut?: string;
}

/** The cursor: all that a resumed call needs in order to go on, and to close as an unbroken one would. */
interface Tally {
  version?: string;
  seen: number;
  read: number;
  patchless: number;
  names: string[];
}

const PAGE_FILES = 100;
const PULL_FILES_MAX = 3000;
const COMPARISON_FILES_MAX = 300;
const CURSOR_NAMES_CHARS_MAX = 3000;

export const REPOSITORY = /^[\w-]+\/(?!\.\.?$)[\w.-]+$/;
/** Git allows none of these in a name. GitHub would read ".." as a range, and ":" as leading to another repository. */
const NOT_A_REVISION = /\.\.|^[./]|[./]$|[\s\p{Cc}\p{Cs}:?*[\\]/u;

/** Yields a chunk for each file, and returns what the model should know of the rest. */
export async function* readGitHub(
  api: Api,
  { repositories, excludes, isRevealed }: { repositories: readonly string[]; excludes: Matcher[]; isRevealed: Matcher },
  input: GitHubInput,
  cursor: string | undefined,
): AsyncGenerator<ToolReturn, string[]> {
  const tally: Tally = cursor === undefined ? { seen: 0, read: 0, patchless: 0, names: [] } : JSON.parse(cursor);
  const paths = checkPaths(input.paths);
  const { subject, pages } = sourceOf(api, checkRepository(repositories, input.repository), input, tally.seen);
  const isWanted = (file: File): boolean =>
    pathsOf(file).some((name) => paths.some((path) => isUnder(name, path))) &&
    !excludes.some((exclude) => exclude(file.filename));

  let cut: string | undefined;
  for await (const page of pages) {
    tally.version ??= page.version;
    if (page.version !== tally.version) {
      throw new Error(`While it was being read, ${subject} changed. What came so far is incomplete. Read it again.`);
    }
    cut = page.cut;
    for (const file of page.files.slice(Math.max(0, tally.seen - page.start))) {
      tally.seen += 1;
      if (!isWanted(file)) continue;
      record(tally, file);
      const { text, summary } = screened(patchOf(file), isRevealed);
      yield toolReturn(text, { category: "map", summary, cursor: JSON.stringify(tally) });
    }
  }
  if (tally.read === 0) {
    throw new Error(`There are no changes to read in ${subject}${within(paths)}. ${cut ?? "Ask for other changes."}`);
  }
  const patchless = `GitHub left out the patch of ${count(tally.patchless, "file")}: ${someOf(tally.names, tally.patchless)}.`;
  return [...(tally.patchless > 0 ? [patchless] : []), ...(cut === undefined ? [] : [cut])];
}

function checkRepository(listed: readonly string[], given: string | null | undefined): string {
  const name = given?.trim() || (listed.length === 1 ? listed[0] : undefined) || "";
  const forms = [name.toLowerCase(), `${name.toLowerCase().split("/")[0]}/*`];
  if (REPOSITORY.test(name) && listed.some((entry) => forms.includes(entry.toLowerCase()))) return name;
  const problem = given ? `${JSON.stringify(given)} is not a repository that may be read` : '"repository" is missing';
  throw new Error(`${problem}. Give it as owner/name, from: ${listed.join(", ")}.`);
}

function sourceOf(
  api: Api,
  repository: string,
  input: GitHubInput,
  seen: number,
): { subject: string; pages: AsyncIterable<Page> } {
  const [from, to] = [input.from?.trim(), input.to?.trim()];
  if (input.pullRequest && !from && !to) {
    const subject = `pull request ${input.pullRequest} of ${repository}`;
    return { subject, pages: pullPages(api, `/repos/${repository}/pulls/${input.pullRequest}`, subject, seen) };
  }
  if (input.pullRequest || !from || !to) throw new Error('Give either "pullRequest", or both "from" and "to".');
  const wrong = [from, to].find((revision) => NOT_A_REVISION.test(revision));
  if (wrong) throw new Error(`${JSON.stringify(wrong)} is not a revision. Use one branch, tag or commit id.`);
  const [subject, range] = [`${from}...${to} of ${repository}`, [from, to].map(encodeURIComponent).join("...")];
  return { subject, pages: comparisonPages(api, `/repos/${repository}/compare/${range}`, subject) };
}

async function* pullPages(api: Api, path: string, subject: string, seen: number): AsyncGenerator<Page, void> {
  const versionOf = ({ base, head }: z.infer<typeof Pull>): string => `${base.sha}...${head.sha}`;
  let start = seen - (seen % PAGE_FILES);
  let pull = await get(api, path, Pull, subject);
  yield { start, files: [], version: versionOf(pull) };

  while (start < Math.min(pull.changed_files, PULL_FILES_MAX)) {
    const query = `per_page=${PAGE_FILES}&page=${start / PAGE_FILES + 1}`;
    const files = await get(api, `${path}/files?${query}`, z.array(File), subject);
    // A page does not say which commit it is of, so the pull request is looked at again before any of it is used.
    pull = await get(api, path, Pull, subject);
    yield { start, files, version: versionOf(pull) };
    start += files.length;
    if (files.length < PAGE_FILES) break;
  }
  if (start >= pull.changed_files) return;
  const cut = `The list is cut short: GitHub gave only the first ${count(start, "file")} of ${pull.changed_files.toLocaleString("en-US")}.`;
  yield { start, files: [], version: versionOf(pull), cut };
}

/** Only a comparison's commits are paged. All the files that GitHub will give come with the first. */
async function* comparisonPages(api: Api, path: string, subject: string): AsyncGenerator<Page, void> {
  const { files } = await get(api, `${path}?per_page=1`, Comparison, subject);
  const cut = `The list may be cut short: GitHub gives only the first ${COMPARISON_FILES_MAX} files of a comparison. Read a pull request or a smaller range for the rest.`;
  const version = createHash("sha256").update(JSON.stringify(files)).digest("base64url");
  yield { start: 0, files, version, cut: files.length >= COMPARISON_FILES_MAX ? cut : undefined };
}

function record(tally: Tally, file: File): void {
  tally.read += 1;
  if (!lacksPatch(file)) return;
  tally.patchless += 1;
  const names = [...tally.names, quoted(file.filename)];
  if (JSON.stringify(names).length <= CURSOR_NAMES_CHARS_MAX) tally.names = names;
}

function pathsOf({ previous_filename, filename }: File): string[] {
  return previous_filename ? [previous_filename, filename] : [filename];
}

/** A file that was only renamed has no patch to leave out. */
function lacksPatch(file: File): boolean {
  return !file.patch && !(file.status === "renamed" && file.additions + file.deletions === 0);
}

/** GitHub gives the hunks alone, so git's header is put back. */
function patchOf(file: File): Patch {
  const { filename, status, patch } = file;
  const old = file.previous_filename || filename;
  const verb = status === "copied" ? "copy" : "rename";
  const lines = [
    headerOf(old, filename),
    old !== filename && `${verb} from ${quoted(old)}\n${verb} to ${quoted(filename)}`,
    `--- ${status === "added" ? "/dev/null" : quoted(`a/${old}`)}`,
    `+++ ${status === "removed" ? "/dev/null" : quoted(`b/${filename}`)}`,
    lacksPatch(file) ? "GitHub left out this patch. The file may be binary, empty or too large." : patch,
    !patch && !lacksPatch(file) && "No line changed. GitHub does not say whether a binary file's bytes did.",
  ];
  const counts = `+${file.additions} -${file.deletions}${lacksPatch(file) ? ", no patch" : ""}`;
  return { ...entryOf(pathsOf(file), counts), text: `${lines.filter(Boolean).join("\n")}\n` };
}
