import * as z from "zod";
import { type ToolContext, type ToolReturn, toolReturn } from "../../index.ts";
import { checkRepository, emptyTree, gitText, type Repository, treeOf } from "./git.ts";
import { type Patch, quoted, someOf } from "./patches.ts";
import { checkPaths, type Exclude, pathspecOf, within } from "./paths.ts";
import { betweenTrees, diff, type Place } from "./trees.ts";
import { type Unread, untrackedFiles } from "./untracked.ts";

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
  excludes: Exclude[],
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

  async function* changes(): AsyncGenerator<(Patch & { cursor?: string }) | Unread, void> {
    if (to !== undefined) {
      return yield* betweenTrees(repository, await placeOf(repository, [from, to], ctx.cursor), pathspecs, ctx.cache);
    }
    const tree = await resolveTree(repository, from);
    yield* diff(repository, input.staged ? ["--cached", tree] : [tree], pathspecs);
    if (!input.staged) yield* untrackedFiles(repository, prefix, pathspecs);
  }

  let hasChanges = ctx.cursor !== undefined;
  const unread: string[] = [];
  for await (const change of changes()) {
    hasChanges = true;
    if ("reason" in change) unread.push(`${quoted(change.path)} (${change.reason})`);
    else yield toolReturn(change.text, { category: "map", summary: change.summary, cursor: change.cursor });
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
