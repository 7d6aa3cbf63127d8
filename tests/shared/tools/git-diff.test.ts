import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { runTool } from "../../../shared/index.ts";
import { excludeOf, matcherOf } from "../../../shared/tools/git/paths.ts";
import { gitDiff } from "../../../shared/tools/index.ts";
import { collect, resultOf } from "../../support/agents.ts";
import { folderWith, git, repositoryWith, write } from "../../support/folders.ts";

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
  write(root, { "new.txt": "a\n" });
  expect(summaries(await diff(root, { staged: true }))).toEqual(["staged.txt (+1 -0)"]);
  await expect(diff(root, { staged: true, to: "HEAD" })).rejects.toThrow(/only one/);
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

test("before the first commit, everything is new", async () => {
  const root = folderWith({ a: "1\n" });
  git(root, "init");
  expect(summaries(await diff(root))).toEqual(["a (+1 -0)"]);
  await expect(diff(root, { staged: true })).rejects.toThrow(/no changes.*git add/);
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

function commit(root) {
  git(root, "add", "--all");
  git(root, "commit", "--message", "Next");
}

const filesNamed = (names) => Object.fromEntries(names.map((name) => [name, `${name}\n`]));
const namesIn = (parts) => summaries(parts).map((summary) => summary.replace(/ \([^(]*\)$/, ""));
const LAST_COMMIT = { from: "HEAD~1", to: "HEAD" };

/** Runs `check` on the same new files while they are untracked, staged and committed. */
async function inEveryState(root, check) {
  await check({});
  git(root, "add", "--all");
  await check({ staged: true });
  commit(root);
  await check(LAST_COMMIT);
}

test("paths are literal, whatever they look like, and excludes still hold", async () => {
  const names = ["--output=x", "*", ":(top)a", ":!b", "[ab]", 'say "hi"', "中文 名.md", "a", "b"];
  const root = repositoryWith({});
  write(root, filesNamed([...names, "some/deep/a.ts", "some/deep/a.lock"]));
  vi.stubEnv("GIT_LITERAL_PATHSPECS", "1");
  onTestFinished(() => vi.unstubAllEnvs());
  await inEveryState(root, async (input) => {
    const read = async (...paths) => namesIn(await diff(root, { ...input, paths }, { excludes: ["*.lock"] }));
    for (const name of names) expect(await read(name)).toEqual([name]);
    expect(await read("./some/../some/deep/")).toEqual(["some/deep/a.ts"]);
    await expect(read("some/deep/a.lock", "*.md")).rejects.toThrow(/no changes.*not patterns/);
  });
});

test("paths stay inside the project's root, and may be written as patches show them", async () => {
  const root = repositoryWith({ "sub/kept": "" });
  write(root, filesNamed(["outside", "sub/a", "sub/b"]));
  await inEveryState(root, async (input) => {
    const read = async (path) => namesIn(await diff(join(root, "sub"), { ...input, paths: [path] }));
    expect([await read("a"), await read("sub/a")]).toEqual([["sub/a"], ["sub/a"]]);
    for (const path of ["..", "../outside", "a/../../outside", join(root, "outside"), "a\0"])
      await expect(read(path)).rejects.toThrow(/not inside the project/);
    for (const path of ["outside", ":/outside", "sub/../outside"])
      await expect(read(path)).rejects.toThrow(/no changes/);
  });
});

test("an untracked file reads as it will once it is staged, and the index is left alone", async () => {
  const root = repositoryWith({ ".gitignore": "ignored\n" });
  const outside = folderWith({ file: "beyond the link\n" });
  write(root, { "-a [1]": "a\r\nb\r\n", 'q"\n': "no end", "新/文.md": "\ufeff文\n", empty: "", bin: "\0", run: "x\n" });
  write(root, { ignored: "a\n", "a.lock": "a\n" });
  writeFileSync(Buffer.from(`${root}/caf\xe9`, "latin1"), "");
  chmodSync(join(root, "run"), 0o755);
  symlinkSync(outside, join(root, "folder-link"));
  symlinkSync(join(outside, "file"), join(root, "link"));
  const index = readFileSync(join(root, ".git/index"));
  for (const path of ["folder-link/file", ".git/config", "ignored"])
    await expect(diff(root, { paths: [path] })).rejects.toThrow(/no changes/);

  const readings = [];
  await inEveryState(root, async (input) => {
    const parts = await diff(root, input, { excludes: ["*.lock"] });
    if (readings.length === 0) expect(readFileSync(join(root, ".git/index"))).toEqual(index);
    const patches = parts.filter(({ summary }) => !summary.startsWith("caf"));
    readings.push([summaries(parts), patches.map(({ origin }) => origin.replace(/^index .*\n|\t$/gm, ""))]);
  });
  expect(readings[0][0]).toHaveLength(9);
  expect(readings).toEqual([readings[1], readings[0], readings[0]]);
});

test("untracked secrets, huge files and other repositories are named and not read", async () => {
  const secrets = [".env", ".env.local", ".envrc", "a/prod.env", "id_ed25519", "tls.KEY", ".npmrc", ".aws/config"];
  const root = repositoryWith({});
  write(root, Object.fromEntries(secrets.map((name) => [name, "hush\n"])));
  write(root, { "account.json": JSON.stringify({ key: pem("PRIVATE KEY") }), huge: "hush\n".repeat(210_000) });
  git(root, "init", "nested");
  const told = await resultOf(gitDiff({ projectRoot: root }));
  for (const name of [...secrets, "account.json"]) expect(told).toContain(`${name} (may hold secrets)`);
  expect(told).toMatch(/huge \(over 1 MB\).*nested\/ \(another repository\)/);
  expect(told).not.toContain("hush");

  const harmless = [".environment.md", "env.ts", "keys.ts", "secret.ts"];
  write(root, filesNamed(harmless));
  expect(namesIn(await diff(root))).toEqual(harmless);
});

test("a data folder that git does not ignore is not read", async () => {
  const root = repositoryWith({});
  write(root, { "data/wakeloop-data.json": "{}", "data/table/log": "hush\n", "database.ts": "" });
  expect(namesIn(await diff(root))).toEqual(["database.ts"]);
  expect(await resultOf(gitDiff({ projectRoot: root }))).toContain("data/table/log (may hold secrets)");
});

test("git runs without the agent's secrets, and out of the reach of its Ctrl-C", async () => {
  const [root, seen] = [repositoryWith({ a: "1\n", ".gitattributes": "a filter=spy" }), join(folderWith(), "seen")];
  git(root, "config", "filter.spy.clean", `(env; kill -0 -$PPID && echo "own group") > '${seen}'; cat`);
  write(root, { a: "22\n" });
  vi.stubEnv("MODEL_KEY", "hush");
  onTestFinished(vi.unstubAllEnvs);
  await diff(root);
  expect(readFileSync(seen, "utf8")).toMatch(/^PATH=.*own group/ms);
  expect(readFileSync(seen, "utf8")).not.toContain("hush");
});

test("files that look like a repository's own cannot give git its settings", async () => {
  const root = join(repositoryWith({ "app/a": "1\n" }), "app");
  const config = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n";
  write(root, { HEAD: "ref: refs/heads/main\n", config, "objects/a": "", "refs/a": "" });
  await expect(diff(root)).rejects.toThrow("not a git repository that can be read");
});

test("a flood of untracked files is read only so far, and the rest are counted", async () => {
  const root = repositoryWith({});
  write(root, filesNamed(Array.from({ length: 1030 }, (_, index) => `deps/${index}`)));
  const parts = await diff(root);
  expect(summaries(parts)).toHaveLength(1000);
  expect(parts.at(-1).origin).toMatch(/\(after the first 1000\), 10 more\./);
});

test("text that is not UTF-8 is decoded, beside names and lines that are", async () => {
  const root = repositoryWith({ "旧.txt": "你好\n" });
  write(root, { "旧.txt": Buffer.from("c4e3bac30d0acac0bde70d0a", "hex"), 新: Buffer.from("café\n", "latin1") });
  const [gbk, western] = await diff(root);
  expect(gbk.origin).toMatch(/b\/旧\.txt\n.*\n-你好\n\+你好\r\n\+世界\r\n\\ .*not UTF-8/);
  expect(western.origin).toMatch(/b\/新\n.*\n\+café\n/);
});

test("line endings that git itself converts are no change, and others are", async () => {
  const root = repositoryWith({ ".gitattributes": "a text\n", a: "1\n", b: "1\n" });
  write(root, { a: "1\r\n", b: "1\r\n" });
  const parts = await diff(root);
  expect(summaries(parts)).toEqual(["b (+1 -1)"]);
  expect(parts[0].origin).toMatch(/-1\n\+1\r\n$/);
});

test("a file that became an excluded folder does not bring the folder in", async () => {
  const root = repositoryWith({ a: "kept\n".repeat(20) });
  rmSync(join(root, "a"));
  write(root, { "a/b.lock": "kept\n".repeat(20) });
  commit(root);
  expect(summaries(await diff(root, LAST_COMMIT, { excludes: ["*.lock"] }))).toEqual(["a (+0 -20)"]);
});

test("modes, submodules and conflicts each keep their own summary", async () => {
  const root = repositoryWith({ conflict: "1\n", mode: "1\n", z: "1\n" });
  git(root, "clone", repositoryWith({ a: "1\n" }), "module");
  commit(root);
  expect((await diff(root, LAST_COMMIT))[0].origin).toMatch(/mode 160000.*\+Subproject commit/s);
  write(root, { conflict: "2\n" });
  git(root, "stash");
  write(root, { conflict: "3\n" });
  commit(root);
  expect(() => git(root, "stash", "pop")).toThrow();
  chmodSync(join(root, "mode"), 0o755);
  write(root, { z: "2\n", "module/a": "2\n" });
  git(root, "add", "mode", "z");
  const pairs = async (input) => (await diff(root, input)).slice(0, -1).map(({ summary, origin }) => summary + origin);
  const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
  const [mode, z] = [/^mode .*new mode 100755/s, /^z \(\+1 -1\)diff --git a\/z/];
  expect(await pairs({})).toEqual(like(/^conflict .*<<<<<<</s, mode, /^module .*-dirty/s, z));
  expect(await pairs({ staged: true })).toEqual(like(/^conflict .*Unmerged path conflict\n$/, mode, z));
});

test("a reading of two commits resumes from any cursor by its cached list, though the branch has moved", async () => {
  const root = repositoryWith({ a: "kept\n".repeat(20), m: "a file\n" });
  git(root, "mv", "a", "z");
  rmSync(join(root, "m"));
  write(root, filesNamed(Array.from({ length: 230 }, (_, index) => `m/${index}`)));
  commit(root);
  const cache = new Map();
  const run = (cursor) =>
    collect(
      gitDiff({ projectRoot: root }).run(LAST_COMMIT, {
        cursor,
        signal: new AbortController().signal,
        cache: { get: async (key) => cache.get(key), set: async (key, value) => cache.set(key, value) },
      }),
    );
  const whole = await run();
  expect(whole.map(({ origin }) => origin).join("")).toBe(git(root, "diff", "HEAD~1", "HEAD"));

  write(root, { later: "1\n" });
  commit(root);
  const trace = join(folderWith(), "trace");
  vi.stubEnv("GIT_TRACE", trace);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await run(whole[210].cursor)).toEqual(whole.slice(211));
  expect(readFileSync(trace, "utf8").match(/git diff \S+/g)).toEqual(["git diff --numstat"]);
  cache.clear();
  for (const at of [0, 99, 100, 231]) expect(await run(whole[at].cursor)).toEqual(whole.slice(at + 1));
  expect(summaries(await run())).toEqual(["later (+1 -0)"]);
});

test("without git, an exclude leaves out what git would", async () => {
  const names = [
    "a.lock",
    "A.LOCK",
    "b+(c)",
    "[x]",
    "x",
    "dist/a.js",
    "distant",
    "src/a.lock",
    "src/dist/b.js",
    "中.md",
  ];
  const root = repositoryWith({ keep: "" });
  write(root, filesNamed(names));
  commit(root);
  const plain = [
    "*.lock",
    "dist",
    "dist/",
    "x/",
    "./dist",
    "src/*.js",
    "**/dist/**",
    "?.md",
    "[x]",
    "[!a].lock",
    "b+(c)",
  ];
  const magic = [":!*.js", ":^x", ":/dist", ":(icase)*.lock", ":(literal)[x]", ":(exclude,glob)*.lock", "\\[x\\]"];
  for (const exclude of [...plain, ...magic, ...plain.map((pattern) => `:(glob)${pattern}`), ":(glob)**/*.lock"]) {
    const kept = names.filter((name) => !matcherOf(excludeOf(exclude))(name)).sort();
    expect([exclude, kept]).toEqual([exclude, namesIn(await diff(root, LAST_COMMIT, { excludes: [exclude] }))]);
  }
});

test("only the form that needs git is local, and both take a worker", () => {
  expect(gitDiff({ runOn: "laptop" })).toMatchObject({ runOn: "laptop", localOnly: expect.stringContaining("git") });
  const remote = gitDiff({ name: "pull_diff", runOn: "office", github: { repositories: ["a/b"] } });
  expect(remote).toMatchObject({ name: "pull_diff", runOn: "office", untrusted: true });
  expect(remote.localOnly).toBeUndefined();
});

const KEY_LINES = Array.from({ length: 20 }, (_, index) => `Hush${index}/`.padEnd(64, "aB3"));
const pem = (kind, lines = KEY_LINES) => `-----BEGIN ${kind}-----\n${lines.join("\n")}\n-----END ${kind}-----\n`;
const settings = (name) => Array.from({ length: 10 }, (_, index) => `${name}_${index}=hush\n`).join("");

test("a secret is named and withheld, whether it is changed, added, deleted or renamed, in every state", async () => {
  const root = repositoryWith({
    ".env": "A=hush\n",
    "gone.pem": "hush\n",
    ".env.old": settings("OLD"),
    "plain.txt": settings("PLAIN"),
    deploy_key: pem("RSA PRIVATE KEY"),
    "tail.yml": `${pem("PRIVATE KEY")}a: 1\n`,
    "far.yml": `${pem("PRIVATE KEY")}${"# filler\n".repeat(9)}# a\n`,
    "data/wakeloop-data.json": "{}",
    "data/log": "hush\n",
    ".env.example": "A=\n",
  });
  git(root, "mv", ".env.old", "moved.txt");
  git(root, "mv", "plain.txt", "prod.env");
  rmSync(join(root, "gone.pem"));
  write(root, {
    ".env": "A=hush2\n",
    "moved.txt": `${settings("OLD")}B=hush\n`,
    "prod.env": `${settings("PLAIN")}B=hush\n`,
    deploy_key: pem("RSA PRIVATE KEY", KEY_LINES.with(10, KEY_LINES[0])),
    "tail.yml": `${pem("PRIVATE KEY")}a: 2\n`,
    "far.yml": `${pem("PRIVATE KEY")}${"# filler\n".repeat(9)}# b\n`,
    "data/log": "hush2\n",
    ".env.example": "A=\nB=\n",
    "account.json": JSON.stringify({ key: pem("PRIVATE KEY") }),
    "check.ts": 'text.startsWith("-----BEGIN PRIVATE KEY-----");\n',
  });
  git(root, "add", "--intent-to-add", "account.json", "check.ts");
  await inEveryState(root, async (input) => {
    const parts = await diff(root, input);
    expect(JSON.stringify(parts)).not.toMatch(/hush/i);
    expect(summaries(parts)).toEqual([
      ".env (+1 -1, withheld)",
      ".env.example (+1 -0)",
      "account.json (+1 -0, withheld)",
      "check.ts (+1 -0)",
      "data/log (+1 -1, withheld)",
      "deploy_key (+1 -1, withheld)",
      "far.yml (+1 -1)",
      "gone.pem (+0 -1, withheld)",
      ".env.old → moved.txt (+1 -0, withheld)",
      "plain.txt → prod.env (+1 -0, withheld)",
      "tail.yml (+1 -1, withheld)",
    ]);
    expect(parts[0].origin).toMatch(/^diff --git a\/.env b\/.env\n--- .*\n\+\+\+ .*\nThe content is withheld.*\n$/);
  });
});

test("a secret that was moved is withheld where git sees no rename", async () => {
  const root = repositoryWith({ ".env": settings("A"), "sub/kept": "" });
  rmSync(join(root, ".env"));
  write(root, { "sub/notes.txt": `${settings("A")}more\n`, "sub/other.txt": "A_1=other\n" });
  const expected = ["sub/notes.txt (+11 -0, withheld)", "sub/other.txt (+1 -0)"];
  await inEveryState(root, async (input) => {
    expect(summaries(await diff(root, { ...input, paths: ["sub"] }))).toEqual(expected);
    expect(summaries(await diff(root, input, { excludes: [".env"] }))).toEqual(expected);
    expect(summaries(await diff(join(root, "sub"), input))).toEqual(expected);
  });
});

test("reveal lets the files that it names be read, and no others", async () => {
  const root = repositoryWith({});
  write(root, { "charts/secret.yaml": "kind: Secret\n", "charts/test.txt": pem("PRIVATE KEY"), ".env": "A=hush\n" });
  await inEveryState(root, async (input) => {
    const text = JSON.stringify(await diff(root, input, { reveal: ["charts"] }));
    expect(text).toMatch(/\+kind: Secret.*Hush19/);
    expect(text).not.toContain("A=hush");
  });
});
