import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BuildOptions, Plugin } from "esbuild";
import { definitionsOf } from "../../shared/agent/build-time.ts";
import { manifestOf } from "../../shared/agent/manifest.ts";
import { buildWithAgent, readSource, requireBanner, SOURCE_FILE } from "../project/build.ts";
import { channelFiles, type Half } from "../project/channels.ts";
import type { Project } from "../project/load-agent.ts";
import type { FunctionName } from "../settings.ts";
import { environmentCredentials, lazyBuiltins, leanOpenAi, withoutDeadImports } from "./cold-start.ts";

/** None of them imports Wakeloop or `openai`, so a trial build learns nothing from them. */
const LARGE_PACKAGES = [
  "@aws-sdk/*",
  "@modelcontextprotocol/*",
  "defuddle",
  "linkedom",
  "openai",
  "undici",
  "unpdf",
  "zod",
];

const HALVES: Partial<Record<FunctionName, Half>> = { webhook: "receiver", step: "courier" };

/** Writes one function's code, with the SDK inside, to a folder under `root`. Its handler is `index.handler`. */
export async function bundleFunction(
  name: FunctionName,
  { agent, file, built }: Project,
  root: string,
): Promise<string> {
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
  ].join("\n");
  const outdir = join(root, name);
  const plugins = [anyEncoding, lazyBuiltins, environmentCredentials];
  const options: BuildOptions = {
    stdin: { contents, resolveDir: dirname(file) },
    outdir,
    entryNames: "index",
    outExtension: { ".js": ".mjs" },
    target: "node24",
    mainFields: ["module", "main"],
    splitting: true,
    minifySyntax: true,
    define: definitionsOf(built),
    banner: requireBanner(),
  };
  const trial = await buildWithAgent({ ...options, plugins, external: LARGE_PACKAGES, write: false, metafile: true });
  await buildWithAgent({
    ...options,
    plugins: [withoutDeadImports(trial), leanOpenAi(trial), ...plugins],
    minify: true,
    // An agent's code, or a library of its, may go by the name of a class.
    keepNames: name !== "webhook" || channels.some(({ isOwn }) => isOwn),
    sourcemap: "linked",
    sourcesContent: false,
  });
  return outdir;
}

const anyEncoding: Plugin = {
  name: "any-encoding",
  setup(build) {
    build.onLoad({ filter: SOURCE_FILE }, ({ path }) => (path.includes("node_modules") ? undefined : readSource(path)));
  },
};
