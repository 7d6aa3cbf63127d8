import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runTool } from "../../shared/index.ts";
import { gitDiff } from "../../shared/tools/index.ts";
import { collect } from "../support/agents.ts";
import { folderWith, git, repositoryWith, write } from "../support/folders.ts";

const diff = (projectRoot, input, options) => collect(runTool(gitDiff({ projectRoot, ...options }), input));
const summaries = (parts) => parts.filter(({ category }) => category === "map").map(({ summary }) => summary);

test("staged and unstaged changes come as one chunk a file, and then the instruction", async () => {
  const root = repositoryWith({ "staged.txt": "a\n", "unstaged.txt": "a\nb\n", "same.txt": "a\n" });
  write(root, { "staged.txt": "a\nb\n", "unstaged.txt": "c\n" });
  git(root, "add", "staged.txt");
  const parts = await diff(root);
  expect(summaries(parts)).toEqual(["staged.txt (+1 -0)", "unstaged.txt (+1 -2)"]);
  expect(parts[0].origin + parts[1].origin).toBe(git(root, "diff", "HEAD"));
  expect(parts[2].origin).toMatch(/English.*Chinese/);
  expect((await diff(root, {}, { instruction: "Review it." })).at(-1).origin).toBe("Review it.");
  write(root, { "new.txt": "private" });
  expect((await diff(root)).at(-1).origin).toMatch(/^Untracked files are left out.*new\.txt/);
});

test("each summary stays with its own patch, whatever the names and kinds of change", async () => {
  const root = repositoryWith({ "old name": "kept\n".repeat(20), gone: "a\n", link: "a\n", "z 中文 [1].md": "a\r\n" });
  git(root, "mv", "old name", "new name");
  rmSync(join(root, "gone"));
  rmSync(join(root, "link"));
  symlinkSync("new name", join(root, "link"));
  write(root, {
    "-dash": "diff --git a/x b/x\n",
    "image.png": Buffer.from([0, 1, 2]),
    "line\nbreak": "",
    "z 中文 [1].md": "b\r\n",
  });
  git(root, "add", "--all");
  for (const setting of ["color.ui always", "diff.noprefix true", "diff.external false"])
    git(root, "config", ...setting.split(" "));

  const parts = (await diff(root)).slice(0, -1);
  expect(parts.map(({ summary, origin }) => [summary, origin.split("\n")[0]])).toEqual([
    ["-dash (+1 -0)", "diff --git a/-dash b/-dash"],
    ["gone (+0 -1)", "diff --git a/gone b/gone"],
    ["image.png (binary)", "diff --git a/image.png b/image.png"],
    ["line\nbreak (+0 -0)", 'diff --git "a/line\\nbreak" "b/line\\nbreak"'],
    ["link (+1 -1)", "diff --git a/link b/link"],
    ["old name → new name (+0 -0)", "diff --git a/old name b/new name"],
    ["z 中文 [1].md (+1 -1)", "diff --git a/z 中文 [1].md b/z 中文 [1].md"],
  ]);
});

test("revisions, excludes and a subfolder narrow the diff", async () => {
  const root = repositoryWith({ a: "1\n" });
  write(root, { "sub/b": "1\n", "sub/c.lock": "1\n", d: "1\n" });
  git(root, "add", "--all");
  git(root, "commit", "--message", "Second");
  write(root, { a: "2\n" });
  expect(summaries(await diff(root, { from: "HEAD~1", to: "HEAD" }, { excludes: [":(exclude)*.lock", "d"] }))).toEqual([
    "sub/b (+1 -0)",
  ]);
  expect(summaries(await diff(root, { from: "HEAD~1", to: null }))).toHaveLength(4);
  expect(summaries(await diff(root, { from: "", to: "" }))).toEqual(["a (+1 -1)"]);
  expect(summaries(await diff(join(root, "sub"), { from: "HEAD~1" }))).toEqual(["sub/b (+1 -0)", "sub/c.lock (+1 -0)"]);
});

test("before the first commit, everything staged is new", async () => {
  const root = folderWith({ a: "1\n" });
  git(root, "init");
  await expect(diff(root)).rejects.toThrow(/no changes.*git add/);
  git(root, "add", "a");
  expect(summaries(await diff(root))).toEqual(["a (+1 -0)"]);
});

test.each(["--output=written", "-p", "HEAD; touch written", "$(touch written)", "HEAD..HEAD", "absent"])(
  "%j is no revision, and does nothing",
  async (from) => {
    const root = repositoryWith({ a: "1\n" });
    await expect(diff(root, { from })).rejects.toThrow(/is not a revision/);
    expect(existsSync(join(root, "written"))).toBe(false);
  },
);
