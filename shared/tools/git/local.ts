import { join } from "node:path";
import * as z from "zod";
import { type ToolContext, type ToolReturn, toolReturn } from "../../index.ts";
import { checkRepository, emptyTree, gitText, type Repository, treeOf } from "./git.ts";
import { type Patch, quoted, someOf } from "./patches.ts";
import { checkPaths, type Exclude, type Matcher, pathspecOf, within } from "./paths.ts";
import { dataFinder } from "./secrets.ts";
import { betweenTrees, diff, type Place } from "./trees.ts";
import { type Unread, untrackedFiles } from "./untracked.ts";
import { moveFinder, screened } from "./withheld.ts";

export const LocalInput = z.object({
  from: z.string().nullish().describe("The older revision. Defaults to HEAD."),
  to: z.string().nullish().describe("The newer revision. Defaults to the working tree."),
  staged: z.boolean().nullish().describe("Read only what is staged for the next commit."),
  paths: z.array(z.string()).nullish().describe("Only these files or folders. Exact names, not patterns."),
});
export type LocalInput = z.infer<typeof LocalInput>;

/** Yields a chunk for each file, and returns what the model should know of the rest. */
export async function* readLocal(
  root: string,
  { excludes, isRevealed }: { excludes: Exclude[]; isRevealed: Matcher },
  input: LocalInput,
  ctx: ToolContext,
): AsyncGenerator<ToolReturn, string[]> {
  const [from, to, paths] = [input.from?.trim() || "HEAD", input.to?.trim() || undefined, checkPaths(input.paths)];
  if (input.staged && to !== undefined) throw new Error('"staged" and "to" both name the newer side. Give only one.');
  const repository = { root, signal: ctx.signal };
  await checkRepository(repository);
  const prefix = await gitText(repository, ["rev-parse", "--show-prefix"]);
  // Patches name files from the top of the repository, so a model may do the same.
  const fromTop = paths.filter((path) => prefix !== "" && `${path}/`.startsWith(prefix));
  const pathspecs = [
    ...paths.map((path) => `:(literal)${path}`),
    ...fromTop.map((path) => `:(top,literal)${path}`),
    ...excludes.map(pathspecOf),
  ];

  const place = to === undefined ? undefined : await placeOf(repository, [from, to], ctx.cursor);
  const sides = place?.trees ?? [...(input.staged ? ["--cached"] : []), await resolveTree(repository, from)];
  const isMovedSecret = await moveFinder(repository, sides, place && ctx.cache);
  const isData = dataFinder(join(root, prefix.replace(/[^/]+/g, "..")));

  async function* changes(): AsyncGenerator<(Patch & { cursor?: string }) | Unread, void> {
    if (place !== undefined) return yield* betweenTrees(repository, place, pathspecs, ctx.cache);
    yield* diff(repository, sides, pathspecs);
    if (!input.staged) yield* untrackedFiles(repository, prefix, pathspecs, isRevealed);
  }

  let hasChanges = ctx.cursor !== undefined;
  const unread: string[] = [];
  for await (const change of changes()) {
    hasChanges = true;
    if ("reason" in change) {
      unread.push(`${quoted(change.path)} (${change.reason})`);
      continue;
    }
    const { text, summary } = screened(change, isRevealed, change.paths.some(isData) || isMovedSecret(change));
    yield toolReturn(text, { category: "map", summary, cursor: change.cursor });
  }
  if (!hasChanges) {
    const newer = to ?? (input.staged ? "what is staged" : "the working tree");
    const next = input.staged ? 'Stage a file with "git add"' : "Change a file";
    throw new Error(
      `There are no changes between ${from} and ${newer} in ${root}${within(paths)}. ${next}, or compare other revisions.`,
    );
  }
  return unread.length === 0 ? [] : [`Untracked files that were not read: ${someOf(unread)}.`];
}

async function placeOf(repository: Repository, revisions: string[], cursor: string | undefined): Promise<Place> {
  if (cursor !== undefined) return JSON.parse(cursor) as Place;
  return {
    trees: await Promise.all(revisions.map((revision) => resolveTree(repository, revision))),
    batch: 0,
    done: 0,
  };
}

async function resolveTree(repository: Repository, revision: string): Promise<string> {
  const tree = await treeOf(repository, revision);
  if (tree !== undefined) return tree;
  // Before the first commit, everything is new.
  if (revision === "HEAD") return emptyTree(repository);
  throw new Error(`"${revision}" is not a revision in ${repository.root}. Use one branch, tag or commit id.`);
}
