import { buffer } from "node:stream/consumers";
import type { ToolContext } from "../../index.ts";
import { git, type Repository } from "./git.ts";
import { type Patch, patchesOf } from "./patches.ts";

/** How far a reading of two trees has got. It holds their ids, since a branch may move before the call is resumed. */
export interface Place {
  trees: string[];
  batch: number;
  done: number;
}

export const BATCH_FILES = 100;

const DIFF = [
  ...["diff", "--numstat", "--patch", "-z", "--find-renames", "--submodule=short"],
  ...["--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"],
];

export function diff(repository: Repository, sides: string[], pathspecs: string[]): AsyncGenerator<Patch, void> {
  return patchesOf(git(repository, [...DIFF, ...sides, "--", ...pathspecs]));
}

/** The patches that come after `place`. A resumed call neither looks for renames again nor diffs earlier batches. */
export async function* betweenTrees(
  repository: Repository,
  place: Place,
  pathspecs: string[],
  cache: ToolContext["cache"],
): AsyncGenerator<Patch & { cursor: string }, void> {
  const { trees } = place;
  const files = await changedFiles(repository, trees, pathspecs, cache);
  // A name that is not UTF-8 cannot be passed back to git, so then all files are one batch.
  const canName = !files.flat().some((path) => path.includes("\ufffd"));
  const excludes = pathspecs.filter((pathspec) => pathspec.startsWith(":(exclude"));
  const size = canName ? BATCH_FILES : files.length;

  for (let batch = place.batch; batch * size < files.length; batch++) {
    const paths = new Set(files.slice(batch * size, (batch + 1) * size).flat());
    const named = canName ? [...paths].map((path) => `:(top,literal)${path}`).concat(excludes) : pathspecs;
    let done = 0;
    for await (const patch of diff(repository, trees, named)) {
      // Where a file became a folder, its name also matches files of other batches.
      if (!patch.paths.some((path) => paths.has(path))) continue;
      done += 1;
      if (batch > place.batch || done > place.done) yield { ...patch, cursor: JSON.stringify({ trees, batch, done }) };
    }
  }
}

/** The paths of each change: two for a rename, and otherwise one. A tree's id fixes its files, so this never goes stale. */
async function changedFiles(
  repository: Repository,
  trees: string[],
  pathspecs: string[],
  cache: ToolContext["cache"],
): Promise<string[][]> {
  const args = ["diff", "--name-status", "-z", "--find-renames", ...trees, "--", ...pathspecs];
  const key = JSON.stringify([repository.root, args]);
  const cached = await cache.get<string[][]>(key);
  if (cached !== undefined) return cached;
  const entries = String(await buffer(git(repository, args))).matchAll(/(?:R\d+\0([^\0]+)|[A-Z])\0([^\0]+)\0/g);
  const files = [...entries].map(([, oldPath, path = ""]) => (oldPath === undefined ? [path] : [oldPath, path]));
  // A list that is too long to keep is made again.
  await cache.set(key, files).catch(() => {});
  return files;
}
