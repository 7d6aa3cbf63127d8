import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { create } from "tar";
import { expect, onTestFinished, test, vi } from "vitest";
import { buildFunctions } from "../../../dist/infra/cdk/blueprint.js";
import { bundleFunction } from "../../../dist/infra/cdk/bundle.js";
import { checkLoads } from "../../../dist/infra/cdk/load-check.js";
import { loadProject } from "../../../dist/infra/project/load-agent.js";
import { suitsLambda } from "../../../infra/cdk/native/binary.ts";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { CHECKOUT, folderWith, write } from "../../support/folders.ts";
import { printedBy } from "./printed.ts";

const [ARM64, X64] = [183, 62];

/** As much of an addon as is read to judge it. */
function addon(machine, ...symbols) {
  const header = Buffer.alloc(20);
  header.write("\x7fELF", "latin1");
  header.writeUInt16LE(machine, 18);
  return Buffer.concat([header, Buffer.from(["", ...symbols, ""].join("\0"))]);
}
const FIT = addon(ARM64, "libc.so.6", "GLIBC_2.17", "napi_register_module_v1");

const packageAt = (folder, manifest, files) => ({
  [`${folder}/package.json`]: JSON.stringify({ version: "1.0.0", ...manifest }),
  ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content])),
});
const prebuilt = (folder, code, manifest = {}) =>
  packageAt(folder, manifest, { "index.js": code, "arm64/a.node": FIT, "x64/a.node": addon(X64) });
const COMPILED = packageAt(
  "node_modules/sqlite",
  {},
  { "index.js": "", "binding.gyp": "", "build/a.node": addon(X64) },
);

function projectWith(files, prelude, options = "") {
  const source = `import { defineAgent, defineTool, heartbeat, secret } from "wakeloop";
    import { http } from "wakeloop/channels";
    ${prelude}
    export default defineAgent({ name: "test", ${options} });`;
  return folderWith({ ...files, "agent.ts": source });
}
const bundle = async (name, project) =>
  bundleFunction(name, await loadProject(join(project, "agent.ts")), folderWith());
const binariesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => /\.(node|so[.\d]*)$/.test(path))
    .sort();

test("the example's sharp gets Lambda's binaries, at the installed version and in `tool` alone", async () => {
  const project = projectWith(
    {},
    'import sharp from "sharp"; import { badge } from "./tools/badge.ts"; sharp.cache(false);',
    "tools: [badge]",
  );
  cpSync(join(CHECKOUT, "examples/tools"), join(project, "tools"), { recursive: true });
  const { code, warnings } = await buildFunctions(await loadProject(join(project, "agent.ts")), {}, folderWith());
  const { version } = JSON.parse(readFileSync(join(CHECKOUT, "node_modules/sharp/package.json"), "utf8"));
  const binaries = binariesIn(code.tool);
  expect(binaries).toEqual([
    expect.stringMatching(/^node_modules\/@img\/sharp-libvips-linux-arm64\/lib\/libvips-cpp\.so/),
    `node_modules/@img/sharp-linux-arm64/lib/sharp-linux-arm64-${version}.node`,
  ]);
  expect(binaries.map((path) => readFileSync(join(code.tool, path)).readUInt16LE(18))).toEqual([ARM64, ARM64]);
  expect(readdirSync(join(code.tool, "node_modules"))).toEqual(expect.arrayContaining(["sharp", "detect-libc"]));
  expect(readdirSync(join(code.tool, "assets"), { recursive: true }).join()).toContain("badge.svg");
  expect(Object.keys(code).filter((name) => existsSync(join(code[name], "node_modules")))).toEqual(["tool"]);
  expect(warnings).toEqual([]);
});

test("each package finds the versions that it finds here, however it is installed and imported", async () => {
  const store = "node_modules/.pnpm/hash@1/node_modules";
  const project = projectWith(
    {
      ...prebuilt(`${store}/hash`, 'exports.hash = () => "hash " + require("util-x");', {
        dependencies: { "util-x": "1" },
      }),
      [`${store}/hash/lib/deep.js`]: 'module.exports = "deep";',
      ...packageAt(`${store}/util-x`, {}, { "index.js": "module.exports = 1;" }),
      ...packageAt("node_modules/util-x", {}, { "index.js": "module.exports = 2;" }),
      ...packageAt(
        "node_modules/wrapper",
        { dependencies: { hash: "2" } },
        { "index.js": 'module.exports = require("hash");' },
      ),
      ...prebuilt("node_modules/wrapper/node_modules/hash", 'module.exports = "other " + require("util-x");', {
        dependencies: { "util-x": "2" },
        optionalDependencies: { sqlite: "1" },
      }),
      ...prebuilt("packages/own", 'export default "own";', { type: "module" }),
      "packages/own/.env": "KEY=1",
      ...packageAt(
        "packages/plain",
        { optionalDependencies: { "@rollup/rollup-linux-x64-gnu": "4" } },
        { "index.js": "" },
      ),
      ...prebuilt("node_modules/unused", ""),
      ...COMPILED,
    },
    `import { hash } from "hash"; import deep from "hash/lib/deep"; import other from "wrapper"; import "plain";
     const unused = () => import("unused");
     globalThis.look = async () => [hash(), deep, other, (await import("own")).default];`,
    'heartbeats: [heartbeat({ name: "h", every: "1h", to: "http:a", prompt: "P.", check: () => hash() })], channels: [http({ token: secret("T") })]',
  );
  for (const [name, target] of Object.entries({ hash: `${store}/hash`, own: "packages/own", plain: "packages/plain" }))
    symlinkSync(join(project, target), join(project, "node_modules", name));
  const { folder } = await bundle("heartbeat", project);
  expect(await globalThis.look()).toEqual(["hash 1", "deep", "other 2", "own"]);
  renameSync(project, join(folderWith(), "gone"));
  expect(await printedBy(folder, "look()")).toEqual(["hash 1", "deep", "other 2", "own"]);
  expect(binariesIn(folder)).toEqual(Array(3).fill(expect.stringMatching(/(hash(-\d)?|own)\/arm64\/a\.node$/)));
  expect(readdirSync(join(folder, "node_modules/own"))).not.toContain(".env");
});

test("`step` starts though the agent sets a package up as it loads, and any later use says why it fails", async () => {
  const files = {
    ...prebuilt("node_modules/pixels", "exports.Image = class {}; exports.cache = () => ({ size: 1 });"),
    ...packageAt(
      "node_modules/socket",
      {},
      { "index.js": 'try { module.exports = require("pixels"); } catch { module.exports = "slow"; }' },
    ),
  };
  const project = projectWith(
    files,
    `import pixels, { Image, cache } from "pixels"; import * as all from "pixels"; import socket from "socket";
     import { promisify } from "node:util";
     class Mine extends Image {}
     const { size } = await pixels.cache(new Mine(), promisify(all.cache));
     Object.assign(globalThis, { socket, uses: [() => cache(), () => new Image(), () => pixels.cache, () => size + 1] });`,
    "hooks: { beforeReply() {} }",
  );
  const { folder, warnings } = await bundle("step", project);
  expect(
    await printedBy(
      folder,
      "[socket, ...uses.map((use) => { try { use(); } catch (error) { return error.message; } })]",
    ),
  ).toEqual(["slow", ...Array(4).fill(expect.stringMatching(/^E_NATIVE: The package "pixels"/))]);
  expect(warnings).toEqual([expect.stringContaining('beforeReply must not use "pixels"')]);

  const needy = projectWith(files, 'import { cache } from "pixels"; globalThis.sizes = Object.keys(cache());');
  await expect(checkLoads("step", await bundle("step", needy), { env: {}, hasWorkers: false })).rejects.toThrow(
    /^E_NATIVE: The step function would fail to load.*"pixels"/,
  );
});

test("a package with no binary for Lambda is refused, unless only a worker may import it", async () => {
  const files = { ...COMPILED, ...prebuilt("node_modules/orm", "", { dependencies: { sqlite: "1" } }) };
  await expect(bundle("tool", projectWith(files, 'import "orm";'))).rejects.toThrow(
    /^E_NATIVE: The package "sqlite" 1\.0\.0, which "orm" needs, .* no binary for Lambda/,
  );
  const tool = (more) => `tools: [defineTool({ name: "t", description: "T.", ${more} run: () => import("sqlite") })]`;
  await expect(bundle("tool", projectWith(files, "", tool("")))).rejects.toThrow(/^E_NATIVE: The package "sqlite"/);
  const { warnings } = await bundle("tool", projectWith(files, "", tool('runOn: "laptop",')));
  expect(warnings).toEqual([expect.stringMatching(/"sqlite".*runOn/)]);
});

test("a build comes from the project's registry, as its lock file records it, and no script of it runs", async () => {
  const { carry } = await import("../../../dist/infra/cdk/native/carry.js");
  const { installed } = await import("../../../dist/infra/cdk/native/package.js");
  const [name, ran] = ["pixels-linux-arm64-gnu", join(folderWith(), "ran")];
  const scripts = Object.fromEntries(["prepack", "prepare", "install"].map((each) => [each, `echo > ${ran}`]));
  const source = folderWith(packageAt("package", { name, scripts }, { "a.node": FIT }));
  const tarball = await create({ cwd: source, gzip: true }, ["package"]).concat();
  const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
  const registry = await serve(0, ({ url }, response) => {
    const release = (version) => [
      version,
      { name, version, dist: { integrity, tarball: `${registry.url}/${version}.tgz` } },
    ];
    if (url === "/1.0.0.tgz") response.end(tarball);
    else if (url === `/${name}`)
      sendJson(response, 200, { name, versions: Object.fromEntries(["1.0.0", "1.1.0"].map(release)) });
    else sendJson(response, 404, {});
  });
  onTestFinished(registry.close);
  for (const variable of Object.keys(process.env)) if (/^npm_config_/i.test(variable)) vi.stubEnv(variable, undefined);
  onTestFinished(() => vi.unstubAllEnvs());

  const project = folderWith({
    "package.json": "{}",
    ".npmrc": `registry=${registry.url}\nnoproxy=127.0.0.1\ncache=${folderWith()}`,
  });
  const carried = (range, locked) => {
    write(project, {
      ...packageAt(
        "node_modules/pixels",
        { optionalDependencies: { [name]: range, "pixels-linux-arm64-musl": range } },
        {},
      ),
      "package-lock.json": JSON.stringify({
        packages: { [`node_modules/${name}`]: { version: "1.0.0", integrity: locked } },
      }),
    });
    return carry([{ package: installed("pixels", project) }], { project, scratch: folderWith() });
  };
  expect((await carried("^1.0.0", integrity)).cargo.map(({ to }) => to)).toContain(`node_modules/${name}/a.node`);
  expect(existsSync(ran)).toBe(false);
  await expect(carried("1.0.0", "sha512-other")).rejects.toThrow(/^E_NATIVE_DOWNLOAD.*package-lock\.json records/);
  await expect(carried("2.0.0")).rejects.toThrow(/^E_NATIVE_DOWNLOAD.*No matching version.*npm pack/);
  await expect(carried("file:../build")).rejects.toThrow(/^E_NATIVE_DOWNLOAD.*not in a registry/);
});

test.each([
  ["Node-API", FIT, true],
  ["Node 24", addon(ARM64, "GLIBC_2.34", "node_register_module_v137"), true],
  ["Node 20", addon(ARM64, "node_register_module_v115"), false],
  ["x64", addon(X64, "napi_register_module_v1"), false],
  ["musl", addon(ARM64, "libc.musl-aarch64.so.1", "napi_register_module_v1"), false],
  ["a newer glibc", addon(ARM64, "GLIBC_2.17", "GLIBC_2.38", "napi_register_module_v1"), false],
  ["nothing", "", false],
])("an addon for %s is judged", (_what, content, suits) => {
  expect(suitsLambda(join(folderWith({ "a.node": content }), "a.node"))).toBe(suits);
});
