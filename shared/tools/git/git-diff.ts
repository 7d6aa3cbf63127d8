import { resolve } from "node:path";
import * as z from "zod";
import { checkOptions, listOf, optional, someText } from "../../agent/options.ts";
import { defineTool, type Tool, toolReturn } from "../../index.ts";
import { checkRepository, emptyTree, git, gitText, type Repository, treeOf } from "./git.ts";
import { patchesOf } from "./patches.ts";

export interface GitDiffOptions {
  /** The repository, or a folder in it. Relative to the working directory, which is the default. */
  projectRoot?: string;
  /** Git pathspecs to leave out, as `":(exclude)*.lock"` or just `"*.lock"`. */
  excludes?: readonly string[];
  /** What the model is told once it has read every file. */
  instruction?: string;
}

const INSTRUCTION =
  "You have now seen every changed file. Bring the changes together in one bilingual commit message: " +
  "a short subject and a body in English, then the same in Chinese (中文).";

const NAMES_MAX = 20;

const DIFF = [
  ...["diff", "--numstat", "--patch", "-z", "--find-renames", "--submodule=short"],
  ...["--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"],
];

/** `git_diff`: a repository's changes, as one `map` chunk for each file. It needs git, which Lambda lacks. */
export function gitDiff(options: GitDiffOptions = {}): Tool<{ from?: string | null; to?: string | null }> {
  checkOptions("gitDiff", options, {
    projectRoot: optional(someText),
    excludes: optional(listOf(someText.test, 'a list of patterns, such as ["*.lock"]')),
    instruction: optional(someText),
  });
  const { projectRoot = ".", excludes = [], instruction = INSTRUCTION } = options;
  const paths = ["--", ".", ...excludes.map((pattern) => (pattern.startsWith(":") ? pattern : `:(exclude)${pattern}`))];

  return defineTool({
    name: "git_diff",
    description:
      "Read the changes in the project's git repository, file by file. " +
      "With no arguments it reads the uncommitted changes, staged or not.",
    input: z.object({
      from: z.string().nullish().describe("The older revision. Defaults to HEAD."),
      to: z.string().nullish().describe("The newer revision. Defaults to the working tree."),
    }),
    idempotent: true,
    timeoutSeconds: 300,
    async *run(input, { signal }) {
      const repository = { root: resolve(projectRoot), signal };
      await checkRepository(repository);
      const [from, to] = [input.from?.trim() || "HEAD", input.to?.trim() || undefined];
      const trees = await Promise.all((to ? [from, to] : [from]).map((revision) => resolveTree(repository, revision)));

      let files = 0;
      for await (const { text, summary } of patchesOf(git(repository, [...DIFF, ...trees, ...paths]))) {
        files += 1;
        yield toolReturn(text, { category: "map", summary });
      }
      const untracked = to === undefined ? await untrackedFiles(repository, paths) : "";
      if (files === 0) {
        const next = untracked || "Change a file, or compare other revisions.";
        throw new Error(
          `There are no changes between ${from} and ${to ?? "the working tree"} in ${repository.root}. ${next}`,
        );
      }
      // The empty summary keeps the instruction out of later turns.
      return toolReturn(`${untracked}\n\n${instruction}`.trim(), { summary: "" });
    },
  });
}

async function resolveTree(repository: Repository, revision: string): Promise<string> {
  const tree = await treeOf(repository, revision);
  if (tree !== undefined) return tree;
  // Before the first commit, everything is new.
  if (revision === "HEAD") return emptyTree(repository);
  throw new Error(`"${revision}" is not a revision in ${repository.root}. Use one branch, tag or commit id.`);
}

/** They are named and not read, since one may be a `.env` that nobody has ignored yet. */
async function untrackedFiles(repository: Repository, paths: string[]): Promise<string> {
  const listing = await gitText(repository, [
    "ls-files",
    "-z",
    "--others",
    "--exclude-standard",
    "--directory",
    "--no-empty-directory",
    ...paths,
  ]);
  const names = listing.split("\0").filter(Boolean);
  if (names.length === 0) return "";
  const shown = [
    ...names.slice(0, NAMES_MAX),
    ...(names.length > NAMES_MAX ? [`${names.length - NAMES_MAX} more`] : []),
  ];
  return `Untracked files are left out until they are staged with "git add": ${shown.join(", ")}.`;
}
