import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runTool } from "../../../shared/index.ts";
import { replace } from "../../../shared/tools/workspace/edits.ts";
import { workspace } from "../../../shared/tools/workspace/workspace.ts";
import { collect, resultsIn, setUp, textIn } from "../../support/agents.ts";
import { folderWith, git, repositoryWith, write } from "../../support/folders.ts";

const call = async (root, input, options) => (await collect(runTool(workspace({ root, ...options }), input)))[0].origin;
const read = (root, name) => readFileSync(join(root, name), "utf8");

/** Makes each call in a turn of one conversation, and gives its result. */
function conversation(root) {
  const moves = [];
  const { bot, model } = setUp(() => moves.shift() ?? "Done.", { tools: [workspace({ root, approval: "never" })] });
  return async (...inputs) => {
    moves.push(inputs.map((input) => ({ call: "workspace", input })));
    await bot.send("Go.");
    return resultsIn(model.requests.at(-1)).at(-1);
  };
}

describe("the root", () => {
  const ACTIONS = ["list", "search", "view", "diagnostics", "create", "replace", "insert", "undo"];
  const everything = { pattern: "s", old_text: "secret", text: "x", line: 0 };
  const KEYS = [".env~", ".env-prod", "#.env#", "prod.env.bak", ".npmrc", "id_rsa", "tls.pem", ".aws/config"];

  function guarded() {
    const secrets = [".env", "app/.env.local", ".wakeloop/log", "data/wakeloop-data.json", "data/log", "own.db"];
    const files = [...[...secrets, ...KEYS].map((name) => `root/${name}`), "root-2/file"].map((name) => [
      name,
      "secret",
    ]);
    const outer = folderWith({ ...Object.fromEntries(files), "root/.env.example": "sample" });
    const root = join(outer, "root");
    const links = { out: "../root-2", leak: "../root-2/file", dangling: "../root-2/new", loop: "loop", alias: ".env" };
    for (const [name, target] of Object.entries({ ...links, meta: ".git" })) symlinkSync(target, join(root, name));
    return { outer, root };
  }

  test.each([
    ...["..", "../root-2/file", "OUTER/root-2/file", "app/../../root-2/new"].map((path) => [path, "outside"]),
    ...["leak", "out/file", "out/a/new", "dangling", "dangling/new", "loop"].map((path) => [path, "outside"]),
    ...[".git/config", ".GIT/hooks/pre-commit", "app/.git", "meta/hooks/new"].map((path) => [path, "git's own"]),
    ...[".env", "app/.env.local", "alias", ".wakeloop/log", "data/log", "own.db"].map((path) => [path, "hidden"]),
    ...KEYS.map((path) => [path, "hidden"]),
    ["a\0b", "NUL"],
  ])("keeps every action from %j", async (path, reason) => {
    const { outer, root } = guarded();
    git(root, "init", "--quiet");
    for (const action of ACTIONS) {
      const input = { action, path: path.replace("OUTER", outer), ...everything };
      await expect(call(root, input, { hidden: ["*.db"] })).rejects.toThrow(reason);
    }
    expect(readdirSync(join(outer, "root-2"))).toEqual(["file"]);
    expect(read(outer, "root-2/file")).toBe("secret");
  });

  test.each([true, false])("lists and searches only what can be viewed (a repository: %s)", async (isRepository) => {
    const { root } = guarded();
    if (isRepository) git(root, "init", "--quiet");
    expect(await call(root, { action: "list" }, { hidden: ["*.db"] })).toBe(".env.example");
    expect(await call(root, { action: "search", pattern: "secret" }, { hidden: ["!.env.local"] })).toBe(
      "app/.env.local:1: secret\nown.db:1: secret",
    );
  });

  test("does not take a folder of source for a secret", async () => {
    const root = folderWith({ "credentials/index.ts": "", "credentials/secrets.json": "" });
    expect(await call(root, { action: "list" })).toBe("credentials/index.ts");
  });

  test("keeps hooks from being written wherever git looks for them", async () => {
    const root = repositoryWith({});
    git(root, "config", "core.hooksPath", "hooks");
    await expect(call(root, { action: "create", path: "hooks/pre-push", text: "" })).rejects.toThrow("git's own");
  });

  test("edits through a link that stays inside, and keeps the link", async () => {
    const root = folderWith({ "..a": "one" });
    symlinkSync("..a", join(root, "b"));
    await call(root, { action: "replace", path: join(root, "b"), old_text: "one", text: "two" });
    expect([read(root, "..a"), lstatSync(join(root, "b")).isSymbolicLink()]).toEqual(["two", true]);
  });
});

test("a private key is hidden under any name, unless that name is uncovered", async () => {
  const key = `-----BEGIN OPENSSH PRIVATE KEY-----\n${"hush".repeat(16)}\n`;
  const root = folderWith({ deploy: key, ".env.example": key });
  await expect(call(root, { action: "view", path: ".env.example" })).rejects.toThrow("holds a private key");
  for (const input of [{ action: "view" }, { action: "replace", old_text: "hush", text: "x" }])
    await expect(call(root, { ...input, path: "deploy" })).rejects.toThrow("holds a private key");
  expect(await call(root, { action: "search", pattern: "hush" })).toMatch(/^Nothing matches/);
  expect(await call(root, { action: "view", path: "deploy" }, { hidden: ["!deploy"] })).toContain("hush");
});

test.each([
  ["README.md", `-----BEGIN PRIVATE KEY-----\nYOUR_KEY_HERE\n-----END PRIVATE KEY-----\nAt ${"0a".repeat(20)}.`],
  [".env.example", 'KEY="-----BEGIN PRIVATE KEY-----\\n...\\n-----END PRIVATE KEY-----"'],
  ["pem.ts", "// Strips -----BEGIN RSA PRIVATE KEY----- from the text."],
])("%s is read, though it shows where a key would go", async (path, text) => {
  expect(await call(folderWith({ [path]: text }), { action: "view", path })).toContain("BEGIN");
});

describe("a glob", () => {
  test.each([
    ["*.[dD]b", ["a.db", "x/.a.DB", "line\nbreak/a\n.db"], ["a.eb"]],
    ["key[0-9].txt", ["key1.txt", "a/key2.txt"], ["keys.txt"]],
    ["v[!0-9]", ["va"], ["v1"]],
    ["{a,b{c,d}}.txt", ["a.txt", "x/bd.txt"], ["b.txt"]],
    ["{dump/*.sql,*.{bak,old}}", ["x/dump/a.sql", "a.old"], ["a.sql"]],
    ["{**/*.db,**/*.sql}", ["a.db", "x/a.sql"], ["a.txt"]],
    ["{./dump/,/logs/}", ["dump/a", "x/logs/b"], ["dumps"]],
    ["*.{db}", ["a.db"], ["a.d"]],
    ["{{name}}", ["{{name}}/a"], ["names"]],
    ["{v[1,2],w}", ["v1", "w"], ["v3"]],
    ["dump**.sql", ["dump.sql", "dumps/x/a.sql"], ["x/a.sql"]],
    ["a\\**", ["a*b"], ["ab"]],
    ["part{1..3}", ["part2"], ["part4"]],
    ["part{8..10}", ["part8", "part10"], ["part1"]],
    [`$\{id/,slug/}`, ["$id/a", "$slug/b"], ["id/a"]],
    ["\\{a,b\\}", ["{a,b}"], ["a"]],
    ["./private/", ["private/a", "x/Private/.y/z"], ["privateer"]],
    ["data*", ["data1/a/b"], ["metadata"]],
    ["src/**.sql", ["src/a.sql", "src/x/a.sql"], ["a.sql"]],
    ["app/(auth)", ["app/(auth)/a"], ["app/auth/a"]],
    ["app/[...slug]/[id]", ["app/[...slug]/[id]/a"], ["app/slug/id/a"]],
    ['a|b+"c"$^', ['a|b+"c"$^'], ["a", "bc"]],
    ["\\[x\\]", ["[x]"], ["x"]],
  ])("%j hides, uncovers and lists the same files", async (glob, matched, others) => {
    const root = folderWith(Object.fromEntries([...matched, ...others].map((name) => [name, "x"])));
    const listing = (names) => names.toSorted().join("\n");
    expect(await call(root, { action: "list", glob })).toBe(listing(matched));
    expect(await call(root, { action: "list" }, { hidden: [glob] })).toBe(listing(others));
    for (const path of matched) {
      await expect(call(root, { action: "view", path }, { hidden: [glob] })).rejects.toThrow("hidden");
      expect(await call(root, { action: "view", path }, { hidden: ["*", `!${glob}`] })).toBe("1\tx");
    }
  });

  test.each(["[z-a]", "part{1..999999999}", "*.{db,sql", "{a,b}".repeat(30)])(
    "%j is refused, where it would hide nothing",
    async (glob) => {
      const root = folderWith({ a: "x" });
      await expect(call(root, { action: "view", path: "a" }, { hidden: [glob] })).rejects.toThrow(`The glob "${glob}"`);
    },
  );
});

describe("reading", () => {
  const files = { ".gitignore": "dist", " a.md": "Total\r\n", "src/[中].ts": "x\nlet total;\n", "dist/b.js": "total" };

  test.each([
    [{ action: "list", path: "", glob: "", line: 0 }, " a.md\n.gitignore\nsrc/[中].ts"],
    [{ action: "list", glob: "**/*.{ts,js}" }, "src/[中].ts"],
    [{ action: "list", path: "dist" }, "dist/b.js"],
    [{ action: "search", pattern: "total;?$" }, " a.md:1: Total\nsrc/[中].ts:2: let total;"],
    [{ action: "search", pattern: "Total", path: "src" }, "Nothing matches."],
    [{ action: "view", path: "src/[中].ts", line: 2, end_line: 9 }, "2\tlet total;"],
  ])("answers %j", async (input, expected) => {
    expect(await call(repositoryWith(files), input)).toBe(expected);
  });

  test("says what it has left out", async () => {
    const many = Array.from({ length: 201 }, (_, index) => [`src/${index}`, "x"]);
    const root = folderWith({ ...Object.fromEntries(many), long: "y\n".repeat(600), binary: "\0" });
    expect(await call(root, { action: "list" })).toBe("binary\nlong\nsrc/ (201 files)");
    expect(await call(root, { action: "list", path: "src" })).toContain("There are more");
    expect(await call(root, { action: "search", pattern: "x" })).toMatch(/stopped here.*\n.*Not searched: 1 file/);
    expect(await call(root, { action: "view", path: "long" })).toMatch(/500\ty\n.*600 lines. Go on with line 501/);
  });

  test.each([{ pattern: "(a+)+$" }, { pattern: "a", glob: `${"*a".repeat(30)}b` }])("gives up on %j", async (input) => {
    const root = folderWith({ ["a".repeat(100)]: `${"a".repeat(100)}!` });
    await expect(call(root, { action: "search", ...input })).rejects.toThrow("takes too long");
  });
});

describe("editing", () => {
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

  test.each([
    ["UTF-8", "中", (text) => Buffer.from(text)],
    ["a BOM and CRLF", "中", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["UTF-16LE", "😀", utf16],
    ["UTF-16BE", "😀", (text) => utf16(text).swap16()],
    ["Windows-1252", "’€é", (text) => Buffer.from(text.replaceAll("’€", "\x92\x80"), "latin1")],
    ["GBK", "中", (text) => Buffer.from(text.replaceAll("中", "\xd6\xd0"), "latin1")],
  ])("keeps %s and the mode, and undoes each edit", async (_name, letter, encode) => {
    const root = folderWith({ a: encode(`${letter}\none\ntwo\n`) });
    const file = join(root, "a");
    chmodSync(file, 0o775);
    const send = conversation(root);
    const steps = [
      [{ action: "replace", old_text: `${letter}\none`, text: `$&\n${letter}` }, `$&\n${letter}\ntwo\n`],
      [{ action: "insert", line: 3, text: "end" }, `$&\n${letter}\ntwo\nend\n`],
      [{ action: "create", text: `${letter}\n` }, `${letter}\n`],
      [{ action: "undo" }, `$&\n${letter}\ntwo\nend\n`],
      [{ action: "undo" }, `$&\n${letter}\ntwo\n`],
      [{ action: "undo" }, `${letter}\none\ntwo\n`],
    ];
    for (const [input, expected] of steps) {
      await send({ ...input, path: "a" });
      expect(readFileSync(file)).toEqual(encode(expected));
    }
    expect([statSync(file).mode & 0o777, readdirSync(root)]).toEqual([0o775, ["a"]]);
  });

  test("keeps the bytes of a legacy encoding that it does not know", async () => {
    const shiftJis = Buffer.from("8d8281698f9d816a90b60a", "hex");
    const root = folderWith({ a: shiftJis });
    await call(root, { action: "insert", path: "a", line: 1, text: "x" });
    expect(readFileSync(join(root, "a"))).toEqual(Buffer.concat([shiftJis, Buffer.from("x\n")]));
  });

  test("shows a file with a damaged byte, and refuses the edit that would lose it", async () => {
    const damaged = Buffer.concat([Buffer.from("\ufeff你好，世界"), Buffer.of(0xff)]);
    const root = folderWith({ a: damaged });
    expect(await call(root, { action: "view", path: "a" })).toBe("1\t你好，世界\ufffd");
    await expect(call(root, { action: "insert", path: "a", line: 0, text: "x" })).rejects.toThrow("would lose them");
    expect(readFileSync(join(root, "a"))).toEqual(damaged);
  });

  test("leaves mixed line ends around a match as they are", () => {
    const side = fc.array(fc.constantFrom("a", "\n", "\r\n", "中")).map((parts) => parts.join(""));
    const property = fc.property(side, side, (before, after) => {
      expect(replace(`${before}<\r\n>${after}`, "<\n>", "!").text).toBe(`${before}!${after}`);
    });
    fc.assert(property, { seed: 1 });
  });

  test.each([
    ["", 0, "x\n"],
    ["a\n", 0, "x\na\n"],
    ["a\r\nb", 2, "a\r\nb\r\nx"],
  ])("inserts into %j after line %i", async (before, line, after) => {
    const root = folderWith({ a: before });
    await call(root, { action: "insert", path: "a", line, text: "x\n" });
    expect(read(root, "a")).toBe(after);
  });

  test.each([
    [{ action: "replace", old_text: "one", text: "" }, "at lines 1, 3."],
    [{ action: "replace", old_text: "two \none", text: "" }, 'Line 2 has "two"'],
    [{ action: "replace", old_text: "", text: "" }, 'needs "old_text"'],
    [{ action: "replace", old_text: "two" }, 'needs "text"'],
    [{ action: "replace", old_text: "two", text: "中" }, '"中" cannot be written'],
    [{ action: "insert", line: 4, text: "" }, "from 0 to 3"],
    [{ action: "create", text: "\0" }, "NUL"],
    [{ action: "create", path: "image", text: "" }, "binary"],
    [{ action: "create", path: "a/b", text: "" }, "not a folder"],
    [{ action: "view", path: "pipe" }, "not a file"],
    [{ action: "view", path: "b" }, "does not exist"],
    [{ action: "view", line: 4 }, "has 3 lines"],
    [{ action: "search", pattern: "(" }, "backslash"],
    [{ action: "undo" }, "no edit"],
    [{ action: "diagnostics" }, "No language server"],
  ])("refuses %j, and changes nothing", async (input, reason) => {
    const before = Buffer.from("one é\ntwo\none\n", "latin1");
    const root = folderWith({ a: before, image: "PNG\0" });
    execFileSync("mkfifo", [join(root, "pipe")]);
    await expect(call(root, { path: "a", ...input })).rejects.toThrow(reason);
    expect(readFileSync(join(root, "a"))).toEqual(before);
  });

  test("loses none of the edits that are made side by side", async () => {
    const root = folderWith({ a: "a b c d" });
    const edits = [..."abcd"].map((old) => ({ action: "replace", path: "a", old_text: old, text: old.toUpperCase() }));
    await conversation(root)(...edits);
    expect(read(root, "a")).toBe("A B C D");
  });

  test("undoes a new file by removing it, unless it has changed since", async () => {
    const root = folderWith();
    const send = conversation(root);
    await send({ action: "create", path: "new/a", text: "ours" });
    write(root, { "new/a": "theirs" });
    expect(await send({ action: "undo", path: "new/a" })).toContain("has changed since");
    expect(read(root, "new/a")).toBe("theirs");
    write(root, { "new/a": "ours" });
    await send({ action: "undo", path: "new/a" });
    expect(existsSync(join(root, "new/a"))).toBe(false);
  });
});

describe("in an agent", () => {
  test.each([
    ...["list", "search", "view", "diagnostics"].map((action) => [action, undefined, false]),
    ...["create", "replace", "insert", "undo", "run"].map((action) => [action, undefined, true]),
    ["list", "always", true],
    ["run", "never", false],
  ])("%s, with approval %s, asks: %s", async (action, approval, asks) => {
    const tools = [workspace({ root: folderWith(), approval })];
    const { bot } = setUp([{ call: "workspace", input: { action } }, "Done."], { tools });
    expect((await bot.send("Go."))[0].includes("/approve")).toBe(asks);
  });

  test("each workspace shows its own branch and changes, and nothing above its root", async () => {
    const repository = repositoryWith({ "app/a": "", "app/b": "", other: "" });
    git(repository, "checkout", "--quiet", "-b", "topic");
    write(repository, { "app/a": "changed", "app/.env": "", "app/z\nBranch: x": "", other: "changed" });
    const tools = [
      workspace({ root: join(repository, "app"), approval: "never" }),
      workspace({ root: folderWith(), name: "notes" }),
    ];
    const { bot, model } = setUp(
      [{ call: "workspace", input: { action: "create", path: "新 c", text: "" } }, "Done."],
      {
        tools,
      },
    );
    await bot.send("Go.");
    expect(textIn(model.requests[0])).toMatch(
      /Branch: topic\nChanged files:\n {2}M a\n {2}\?\? "z\\nBranch: x"\n+The notes tool's.*\nIt is not a/,
    );
    expect(textIn(model.requests[1])).toContain("  ?? 新 c\n");
    expect(model.requests[0].messages.at(-1)).toMatchObject({ text: "Go." });
  });

  test("the snapshot is that of the call which ran last, whatever the model's order", async () => {
    const inputs = [{ action: "create", path: "a", text: "" }, { action: "list" }];
    const tools = [workspace({ root: repositoryWith({}) })];
    const { bot, model } = setUp([inputs.map((input) => ({ call: "workspace", input })), "Done."], { tools });
    await bot.send("Go.");
    await bot.send("/approve");
    expect(textIn(model.requests[1])).toContain("?? a");
  });

  test.each([
    [{ root: undefined }, '"root" is missing'],
    [{ commands: ["npm test | tail"] }, "need no shell"],
    [{ commands: ["*"] }, "need no shell"],
    [{ approval: false }, '"never"'],
    [{ languageServers: [{ command: "x", extensions: ["ts"] }] }, '[".ts", ".tsx"]'],
  ])("refuses the options %j", (options, reason) => {
    expect(() => workspace({ root: ".", ...options })).toThrow(reason);
  });
});
