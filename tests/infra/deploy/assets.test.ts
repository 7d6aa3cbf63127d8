import { generateKeyPairSync } from "node:crypto";
import { chmodSync, readdirSync, renameSync, rmSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { bundleFunction } from "../../../dist/infra/cdk/bundle.js";
import { loadProject } from "../../../dist/infra/project/load-agent.js";
import { folderWith } from "../../support/folders.ts";
import { printedBy } from "./printed.ts";

const agentWith = (prelude) => `import { defineAgent } from "wakeloop";
  import { readFileSync, readdirSync } from "node:fs";
  ${prelude}
  export default defineAgent({ name: "own" });`;

async function bundled(project, name = "tool") {
  const bundle = await bundleFunction(name, await loadProject(join(project, "bot/agent.ts")), folderWith());
  const files = readdirSync(bundle.folder, { recursive: true })
    .filter((path) => path.startsWith("assets") && statSync(join(bundle.folder, path)).isFile())
    .sort();
  return { ...bundle, files, names: files.map((path) => basename(path)).sort() };
}

test("every way to name a file gives a function what it gives on this machine", async () => {
  const project = folderWith({
    "bot/agent.ts": agentWith(`import { all } from "./tools/mail.ts";
      const prompt = readFileSync(new URL("prompt.md", import.meta.url), "utf8");
      globalThis.look = async () => [prompt, ...all("de"), (await import("./tools/late.mjs")).late()];`),
    "bot/tools/mail.ts": `import { readFileSync, readdirSync } from "node:fs";
      import path, { join } from "node:path";
      import { fileURLToPath } from "node:url";
      const read = (at: string | URL): string => readFileSync(at, "utf8");
      const FOLDER = new URL("./pages/", import.meta.url);
      const unused = new URL("./unused.txt", import.meta.url);
      // new URL("./unused.txt", import.meta.url)
      export const all = (language: string) => [
        read(new URL("./prompt.md", import.meta.url)),
        read(new URL(
          '../../common/l\\'été 1.txt',
          import.meta.url,
        )),
        read(new URL("deep/a.html", FOLDER)),
        readdirSync(fileURLToPath(new URL("pages", import.meta.url))).join(),
        read(new URL(\`./words/in-\${language}.txt\`, import.meta.url)),
        read(new URL("./words/in-" + language + ".txt", import.meta.url)),
        read(join(import.meta.dirname, "words", \`in-\${language}.txt\`)),
        read(path.resolve(__dirname, "..", "prompt.md")),
        new URL("https://example.com/a", import.meta.url).href,
        typeof new URL(".", import.meta.url),
        typeof new URL("..", import.meta.url),
        'new URL("./unused.txt", import.meta.url)',
      ];`,
    "bot/tools/late.mjs": `import fs from "node:fs"; import path from "node:path"; import url from "node:url";
      const __dirname = path.dirname(url.fileURLToPath(import.meta.url));
      export const late = () => fs.readFileSync(path.join(__dirname, "late.txt"), "utf8");`,
    "bot/prompt.md": "outer",
    "bot/tools/prompt.md": "inner",
    "bot/tools/late.txt": "late",
    "bot/tools/unused.txt": "",
    "bot/tools/pages/deep/a.html": "<p>",
    "bot/tools/words/in-de.txt": "Hallo",
    "common/l'été 1.txt": "summer",
  });
  chmodSync(join(project, "bot/prompt.md"), 0o600);
  const { folder, files, names, warnings } = await bundled(project);
  const here = await globalThis.look();
  expect(here.slice(0, 9)).toEqual(["outer", "inner", "summer", "<p>", "deep", "Hallo", "Hallo", "Hallo", "outer"]);
  expect([names, warnings]).toEqual([["a.html", "in-de.txt", "l'été 1.txt", "late.txt", "prompt.md", "prompt.md"], []]);
  expect(files.filter((path) => !(statSync(join(folder, path)).mode & 0o004))).toEqual([]);

  const moved = join(folderWith(), "moved");
  renameSync(project, moved);
  expect((await bundled(moved)).files).toEqual(files);
  rmSync(moved, { recursive: true });
  expect(await printedBy(folder, "look()")).toEqual(here);
});

test("no secret gets in, whether it is named, lies in a folder or is linked to", async () => {
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const project = folderWith({
    "bot/agent.ts": agentWith(`globalThis.look = () => [
      new URL(".env", import.meta.url), new URL("data/", import.meta.url),
      new URL("../clone", import.meta.url), new URL("typo.txt", import.meta.url)];`),
    "bot/.env": "SOME_KEY=1",
    "bot/data/.env.production": "SOME_KEY=1",
    "bot/data/credentials.json": "{}",
    "bot/data/account.json": JSON.stringify({ private_key: key }),
    "bot/data/both.pem": `-----BEGIN CERTIFICATE-----\n${key}`,
    "bot/data/authority.pem": "-----BEGIN CERTIFICATE-----\n",
    "bot/data/node_modules/a/index.js": "",
    "bot/data/prices.csv": "1",
    "clone/.git/HEAD": "",
    "clone/code.c": "",
  });
  symlinkSync("../.env", join(project, "bot/data/settings.txt"));
  symlinkSync("..", join(project, "bot/data/up"));
  symlinkSync("nowhere", join(project, "bot/data/broken"));
  const { names, warnings } = await bundled(project);
  expect(names).toEqual(["authority.pem", "prices.csv"]);
  expect(warnings.map((text) => text.replace(/ is not deployed, since it (.*?)\..*/, ": $1")).sort()).toEqual([
    "../clone: is a repository",
    ".env: may hold secrets",
    "data/account.json: may hold secrets",
    "data/both.pem: may hold secrets",
    "data/credentials.json: may hold secrets",
    "data/settings.txt: may hold secrets",
    "typo.txt: does not exist",
  ]);
});

test("a function that is too large for Lambda is refused, with its largest parts", async () => {
  const project = folderWith({
    "bot/agent.ts": agentWith('globalThis.look = () => new URL("models", import.meta.url);'),
    "bot/models/large.bin": "",
  });
  truncateSync(join(project, "bot/models/large.bin"), 250 * 2 ** 20 - 1000);
  await expect(bundled(project)).rejects.toThrow(
    /^E_BUNDLE_SIZE: The tool .* allows 250 MB.* models \(250 MB\), the code/,
  );
});
