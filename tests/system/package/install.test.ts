import { cpSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { publint } from "publint";
import { expect, test } from "vitest";
import { CHECKOUT, folderWith, git, write } from "../../support/folders.ts";
import { typed } from "./shell.ts";
import { tryTemplates } from "./templates.ts";
import { followTutorial } from "./tutorial.ts";

/** A guard against hangs. With an empty npm cache, the test downloads every dependency. */
const TIMEOUT_MS = 900_000;

/** Packing builds, which in the checkout would rewrite dist/ underneath the other tests. */
function copyOfSource() {
  const copy = folderWith();
  const files = git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files.filter((name) => name !== "" && existsSync(join(CHECKOUT, name))))
    cpSync(join(CHECKOUT, file), join(copy, file));
  return copy;
}

/** Runs "npm pack" in a clone that an older build has littered, and returns the tarball and the paths in it. */
async function pack(source) {
  symlinkSync(join(CHECKOUT, "node_modules"), join(source, "node_modules"), "junction");
  write(source, { "dist/shared/left-over.js": "", "dist/gone/left-over.d.ts": "" });
  write(source, { "examples/support/.env": "left-over", "examples/support/.wakeloop/left-over": "" });
  const [{ filename, files }] = JSON.parse(await typed(source, "npm pack --json --silent"));
  const paths = files.map(({ path }) => path);
  expect(paths.filter((path) => !/^(dist|examples)\//.test(path)).sort()).toEqual([
    "LICENSE",
    "README.md",
    "package.json",
  ]);
  expect(paths.filter((path) => /left-over|\.env|cli\/(setup|start|finish-build)\./.test(path))).toEqual([]);
  if (process.platform !== "win32") expect(files.find(({ path }) => path === "dist/cli/main.js").mode).toBe(0o755);
  const tarball = new Uint8Array(readFileSync(join(source, filename))).buffer;
  expect((await publint({ pack: { tarball } })).messages).toEqual([]);
  return { file: join(source, filename), paths };
}

/** Does as the README says, and returns what init printed. */
async function firstMinutes(cwd) {
  write(cwd, { "greet.js": "function greet() {}\n" });
  const printed = await typed(cwd, "npx wakeloop init --yes");
  const message = await typed(cwd, 'npx wakeloop run "Write a commit message for my changes."');
  expect(message).toContain("- greet.js (+1 -0) defines greet");
  expect(message).not.toMatch(/node_modules|package-lock|\.env/);

  const { Resources } = JSON.parse(readFileSync((await typed(cwd, "npx wakeloop synth")).trim(), "utf8"));
  expect(Object.values(Resources).filter(({ Type }) => Type === "AWS::Lambda::Function")).toHaveLength(4);
  expect(git(cwd, "status", "--porcelain")).not.toMatch(/node_modules|cdk\.out|\.wakeloop|\.env$/m);
  return printed;
}

test("a git URL installs what the tarball holds, and each template works in a CommonJS project with no commit", {
  timeout: TIMEOUT_MS,
}, async () => {
  const source = copyOfSource();
  git(source, "init", "--quiet");
  git(source, "add", "--all");
  git(source, "commit", "--quiet", "--message", "All");
  const { paths: packed } = await pack(source);

  const cwd = folderWith({ "package.json": '{ "type": "commonjs" }' });
  git(cwd, "init", "--quiet");
  await typed(cwd, `npm install "git+${pathToFileURL(source)}"`);
  // npm installs a git URL by packing it, so one install stands for both ways.
  const installed = join(cwd, "node_modules/wakeloop");
  const differs = (path) => !readFileSync(join(installed, path)).equals(readFileSync(join(source, path)));
  expect(packed.filter(differs)).toEqual([]);
  const own = readdirSync(installed, { recursive: true }).filter(
    (path) => !path.startsWith("node_modules") && statSync(join(installed, path)).isFile(),
  );
  expect(own).toHaveLength(packed.length);

  const printed = await firstMinutes(cwd);

  const entries = ["wakeloop", ...["tools", "channels", "testing", "cdk"].map((name) => `wakeloop/${name}`)];
  write(cwd, {
    "required.js": `console.log(${JSON.stringify(entries)}.every((entry) => Object.keys(require(entry)).length > 0));`,
    "entries.ts": entries.map((entry, index) => `export * as entry${index} from "${entry}";`).join("\n"),
  });
  expect(await typed(cwd, `"${process.execPath}" required.js`)).toBe("true\n");

  // Before any other package is installed, which might bring types that ours lack.
  expect(readdirSync(join(cwd, "node_modules"))).not.toContain("@types");
  const tsc = `"${process.execPath}" "${join(CHECKOUT, "node_modules/typescript/bin/tsc")}" --noEmit --strict`;
  for (const modules of ["--module nodenext", "--module preserve --moduleResolution bundler"])
    expect(await typed(cwd, `${tsc} --skipLibCheck false --target esnext ${modules} entries.ts agent.ts`)).toBe("");

  let output = "";
  for (const command of /^Test it:\n(.*?)\n\n/ms.exec(printed)[1].split("\n")) output = await typed(cwd, command);
  expect(output).toMatch(/Tests +1 passed/);

  await tryTemplates(cwd);
});

test("from the tarball, the tutorial goes as its page says, and each template works", {
  timeout: TIMEOUT_MS,
}, async () => {
  const { file } = await pack(copyOfSource());
  await tryTemplates(await followTutorial(`"${file}"`));
});
