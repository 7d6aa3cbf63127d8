import { mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Metafile, Plugin } from "esbuild";
import { definitionsOf, partFile } from "../../shared/agent/build-time.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { manifestOf } from "../../shared/agent/manifest.ts";
import { familyOf } from "../../shared/agent/subagents.ts";
import { buildWithAgent, packageOf, readSource, requireBanner } from "../project/build.ts";
import { channelFiles, type Half } from "../project/channels.ts";
import type { Project } from "../project/load-agent.ts";
import { type FunctionName, type HttpSettings, httpSettingsOf, workersOf } from "../settings.ts";
import { Assets } from "./assets.ts";
import { type Cargo, stow } from "./cargo.ts";
import { type NativeImport, NativeImports } from "./native/imports.ts";

const TOOLS_FOLDER = fileURLToPath(new URL("../../shared/tools/", import.meta.url));
const SANDBOX_FOLDER = join(TOOLS_FOLDER, "sandbox");
const HTTP_FOLDER = fileURLToPath(new URL("../../shared/runtime/http/", import.meta.url));
const STEP_HOOKS = ["onMessage", "beforeTool", "beforeReply"] as const;
const HALVES: Partial<Record<FunctionName, Half>> = { webhook: "receiver", step: "courier" };

export interface Bundle {
  folder: string;
  /** The folder of the same code with stand-ins for native packages, which any machine can load. */
  trial: string;
  /** The files that `import()` loads. `importer` is the package that asks for one, if only packages do. */
  lazyChunks: { file: string; source: string; importer: string | undefined }[];
  warnings: string[];
}

/** Writes one function's code, with the SDK inside, to a folder under `root`. Its handler is `index.handler`. */
export async function bundleFunction(name: FunctionName, project: Project, root: string): Promise<Bundle> {
  const [folder, home] = [join(root, name), dirname(project.file)];
  const natives = new NativeImports(home);
  // A channel's own code is all of the project's that `webhook` has, so a stand-in would only put off the failure.
  const draft = await write(name, project, folder, natives.plugin(name === "webhook" ? new Map() : undefined));
  const imports = natives.usedIn(draft.metafile);
  const bundle = { folder, trial: folder, lazyChunks: lazyChunksOf(draft.metafile), warnings: draft.warnings };
  if (imports.length === 0) return bundle;
  if (!carriesPackages(name, project.agent))
    return {
      ...bundle,
      warnings: [...draft.warnings, ...(name === "step" ? hookWarnings(project.agent, imports) : [])],
    };

  const [trial, scratch] = [`${folder}-trial`, await mkdtemp(`${folder}-`)];
  const { carry } = await import("./native/carry.ts");
  const carried = await carry(imports, { project: home, scratch, hasWorkers: workersOf(project.agent).length > 0 });
  await rename(folder, trial);
  await write(name, project, folder, natives.plugin(carried.names), carried.cargo);
  return { ...bundle, trial, warnings: [...draft.warnings, ...carried.warnings] };
}

function carriesPackages(name: FunctionName, agent: Agent): boolean {
  return name === "tool" || (name === "heartbeat" && hasCheck(agent));
}

function hasCheck({ heartbeats }: Agent): boolean {
  return heartbeats.some(({ options }) => options.check);
}

/** Which code uses a package cannot be told from a bundle. */
function hookWarnings(agent: Agent, imports: NativeImport[]): string[] {
  const hooks = STEP_HOOKS.filter((hook) => familyOf(agent).some(({ hooks }) => hooks[hook]));
  const names = imports.flatMap(({ package: { name }, isOptional }) => (isOptional ? [] : `"${name}"`));
  if (hooks.length === 0 || names.length === 0) return [];
  return [`The step function carries no native package, so ${hooks.join(" and ")} must not use ${names.join(" or ")}.`];
}

async function write(
  name: FunctionName,
  { agent, file, built }: Project,
  outdir: string,
  nativeImports: Plugin,
  packages: Cargo[] = [],
): Promise<{ metafile: Metafile; warnings: string[] }> {
  const handlerFile = fileURLToPath(new URL(`../../functions/${name}.js`, import.meta.url));
  const half = HALVES[name];
  const channels = half === undefined ? [] : channelFiles(agent, file, half);
  const code = channels.map((channel, index) => `${JSON.stringify(channel.name)}: channel${index}`).join(", ");
  const contents = [
    ...channels.map((channel, index) => `import { ${half} as channel${index} } from ${JSON.stringify(channel.file)};`),
    `import { ${name}Handler } from ${JSON.stringify(handlerFile)};`,
    name === "webhook"
      ? `const agent = ${JSON.stringify(manifestOf(agent))};`
      : `import agent from ${JSON.stringify(file)};`,
    `export const handler = ${name}Handler(agent, { env: process.env }, { ${code} });`,
    'globalThis[Symbol.for("wakeloop.loaded")] = true;',
  ].join("\n");
  const assets = new Assets(file);
  const { metafile } = await buildWithAgent({
    stdin: { contents, resolveDir: dirname(file) },
    outdir,
    entryNames: "index",
    outExtension: { ".js": ".mjs" },
    // The oldest Node that may have to load it, in the check before a deploy.
    target: "node20.19",
    mainFields: ["module", "main"],
    splitting: true,
    metafile: true,
    define: definitionsOf(built),
    banner: requireBanner(),
    plugins: [
      assets.plugin,
      nativeImports,
      withoutUnusedApi(httpSettingsOf(agent)),
      ...(name === "step" ? [withoutWorkOf(TOOLS_FOLDER)] : []),
      // A check may call a built-in tool with `runTool`, but code runs only in a session.
      ...(name === "heartbeat" ? [withoutWorkOf(hasCheck(agent) ? SANDBOX_FOLDER : TOOLS_FOLDER)] : []),
      ...(name === "webhook" ? [zodApartForMcp] : []),
    ],
    minify: true,
    // An agent's code, or a library of its, may go by the name of a class.
    keepNames: name !== "webhook" || channels.some(({ isOwn }) => isOwn),
    sourcemap: "linked",
    sourcesContent: false,
  });
  if (name === "tool")
    for (const [at, json] of built.parts.entries()) await writeFile(join(outdir, partFile(at)), json);
  const live = await withoutDeadChunks(metafile as Metafile);
  // Only `tool` runs the built-in tools.
  const { cargo, warnings } = assets.namedIn(
    await codeOf(live),
    (path) => name === "tool" || !path.startsWith(TOOLS_FOLDER),
  );
  await stow(name, outdir, [...cargo, ...packages]);
  return { metafile: live, warnings };
}

async function codeOf({ outputs }: Metafile): Promise<string> {
  return (await Promise.all(Object.keys(outputs).map((path) => readFile(path, "utf8")))).join("\n");
}

/** esbuild writes a chunk for every `import()` that it sees, even in code that it then drops. Those are removed. */
async function withoutDeadChunks({ inputs, outputs }: Metafile): Promise<Metafile> {
  const reached = new Set(Object.keys(outputs).filter((path) => basename(path) === "index.mjs"));
  for (const path of reached) for (const other of outputs[path]?.imports ?? []) reached.add(other.path);
  for (const path of Object.keys(outputs)) if (!reached.has(path.replace(/\.map$/, ""))) await rm(path);
  return { inputs, outputs: Object.fromEntries(Object.entries(outputs).filter(([path]) => reached.has(path))) };
}

function lazyChunksOf({ inputs, outputs }: Metafile): Bundle["lazyChunks"] {
  const lazyImports = Object.entries(inputs).flatMap(([importer, { imports }]) =>
    imports.flatMap(({ kind, path }) => (kind === "dynamic-import" ? { path, importer: packageOf(importer) } : [])),
  );
  return Object.entries(outputs).flatMap(([path, { entryPoint: source }]) => {
    const importers = lazyImports.filter(({ path }) => path === source).map(({ importer }) => importer);
    if (source === undefined || importers.length === 0) return [];
    return { file: basename(path), source, importer: importers.includes(undefined) ? undefined : importers[0] };
  });
}

/** What the built-in tools import as they run is most of a bundle. It is left out for those in `folder`. */
function withoutWorkOf(folder: string): Plugin {
  return {
    name: "without-tools-work",
    setup(build) {
      build.onResolve({ filter: /^\.\/[\w-]+\.js$/, namespace: "file" }, ({ path, kind, importer }) =>
        kind === "dynamic-import" && importer.startsWith(folder) ? { path, external: true } : undefined,
      );
    },
  };
}

/** No request can reach the streams without the `http` channel, or `jose` without its `jwt`. */
function withoutUnusedApi(http: HttpSettings | undefined): Plugin {
  return {
    name: "without-unused-api",
    setup(build) {
      if (http?.hasJwt) return;
      const filter = http ? /^\.\/jwt\.js$/ : /^\.\/(jwt|list|stream\/[\w-]+)\.js$/;
      build.onResolve({ filter, namespace: "file" }, ({ path, kind, importer }) =>
        kind === "dynamic-import" && importer.startsWith(HTTP_FOLDER) ? { path, external: true } : undefined,
      );
    },
  };
}

/** A shared module holds all that any chunk uses of it. So the MCP server, which uses most of zod, gets its own copy. */
const zodApartForMcp: Plugin = {
  name: "zod-apart-for-mcp",
  setup(build) {
    const suffix = "?mcp";
    const isMcp = (file: string): boolean =>
      file.includes("@modelcontextprotocol") || file === join(HTTP_FOLDER, "stream", "mcp.js");
    build.onResolve({ filter: /^(zod($|\/)|\.)/ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      if (pluginData !== suffix && !(path.startsWith("zod") && isMcp(importer))) return undefined;
      return { ...(await build.resolve(path, { kind, resolveDir })), suffix };
    });
    build.onLoad({ filter: /zod/ }, async (file) =>
      file.suffix === suffix ? { ...(await readSource(file.path)), pluginData: suffix } : undefined,
    );
  },
};
