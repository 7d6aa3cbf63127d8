import { createHash } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type Plugin, transform } from "esbuild";
import { type BuiltValues, finishBuilding, rememberBuiltValues } from "../../shared/agent/build-time.ts";
import { type Agent, checkAsRoot, isAgent } from "../../shared/agent/define-agent.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { render } from "../../shared/base/text/render.ts";
import { buildWithAgent, OWN_PACKAGE, readSource, requireBanner, SOURCE_FILE, stopIfIdle } from "./build.ts";
import { type ChannelCode, channelFiles, loadChannels } from "./channels.ts";
import { loadEnvFiles } from "./env-file.ts";

export interface Project {
  agent: Agent;
  /** Absolute. */
  file: string;
  /** Changes with the agent's file and with every file that it imports, packages aside. */
  sourceDigest: string;
  channels: ChannelCode;
  /** What `atBuildTime` computed while the agent loaded. */
  built: BuiltValues;
}

/** Hears of each path before it is used, whether or not it exists. */
export interface Observer {
  onRead(file: string): void;
  /** A place that shows whether an import can be found. */
  onSearch(path: string): void;
}

interface LoadOptions {
  runsTools?: boolean;
  observer?: Observer;
}

/** Reads `.env`, beside the agent's file and then in the working directory, and imports the agent. */
export async function loadProject(given: string, { runsTools = true, observer }: LoadOptions = {}): Promise<Project> {
  const path = resolve(given);
  for (const each of [path, join(dirname(path), ".env"), resolve(".env")]) observer?.onRead(each);
  if (!existsSync(path) || !statSync(path).isFile()) {
    throw new WakeloopError(
      "E_AGENT_MISSING",
      `There is no file ${path}. Run "wakeloop init", or name the agent's file with --agent.`,
    );
  }
  const file = realpathSync(path);
  loadEnvFiles(dirname(path), process.cwd());
  const digests: string[] = [];
  const built = rememberBuiltValues(runsTools, observer?.onRead);
  const plugins = [...(observer ? [reportTo(observer)] : []), digestInto(digests)];
  const { default: agent } = await importSource(file, plugins);
  if (!isAgent(agent))
    throw new WakeloopError(
      "E_AGENT_EXPORT",
      `${given} exports no agent. End it with: export default defineAgent({ … });`,
    );
  checkAsRoot(agent);
  for (const { file: module, isOwn } of channelFiles(agent, file, "receiver")) if (isOwn) observer?.onRead(module);
  const channels = await loadChannels(agent, file, (own) => importSource(own, plugins));
  if (runsTools) await finishBuilding(built);
  return { agent, file, channels, built, sourceDigest: sha256(digests.sort().join()) };
}

/** Node 20 cannot import TypeScript, so the user's own files are bundled first. Packages load from where they are. */
async function importSource(file: string, plugins: Plugin[]): Promise<Record<string, unknown>> {
  // Its real path, as on macOS, or the source map's relative paths would lead elsewhere.
  const folder = await mkdtemp(join(realpathSync(tmpdir()), "wakeloop-"));
  try {
    const outfile = join(folder, "agent.mjs");
    const banner = requireBanner(JSON.stringify(pathToFileURL(file).href));
    await buildWithAgent({
      entryPoints: [file],
      outfile,
      banner,
      target: "node20",
      sourcemap: "inline",
      plugins: [...plugins, inPlace],
    }).finally(stopIfIdle);
    process.setSourceMapsEnabled(true);
    return await import(pathToFileURL(outfile).href).catch((error: unknown) => {
      throw loadFailure(file, error);
    });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function reportTo(observer: Observer): Plugin {
  return {
    name: "observer",
    setup(build) {
      build.onLoad({ filter: /./, namespace: "file" }, ({ path }) => void observer.onRead(path));
      build.onResolve({ filter: /./ }, ({ path, resolveDir, kind }) => {
        if (kind === "entry-point") return undefined;
        const isRelative = path.startsWith(".") || isAbsolute(path);
        const roots = isRelative ? [resolveDir] : createRequire(join(resolveDir, "any.js")).resolve.paths(path);
        for (const root of roots ?? []) {
          observer.onSearch(dirname(resolve(root, path)));
          observer.onSearch(resolve(root, path));
          // npm writes it last, when a new package is whole.
          if (!isRelative) observer.onSearch(join(root, ".package-lock.json"));
        }
        return undefined;
      });
    },
  };
}

/** The bundle itself will not do, since it holds paths that depend on the working directory. */
function digestInto(digests: string[]): Plugin {
  return {
    name: "digest",
    setup(build) {
      build.onLoad({ filter: /./, namespace: "file" }, async ({ path }) => {
        digests.push(`${path} ${sha256(await readFile(path))}`);
        return undefined;
      });
    },
  };
}

function sha256(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("hex");
}

const inPlace: Plugin = {
  name: "in-place",
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData === inPlace || kind === "entry-point") return undefined;
      const found = await build.resolve(path, { kind, resolveDir, pluginData: inPlace });
      const isPackage = OWN_PACKAGE.test(path) || /[\\/]node_modules[\\/].*\.[cm]?js$/.test(found.path);
      if (found.errors.length > 0 || !isPackage) return undefined;
      return { path: kind === "require-call" ? found.path : pathToFileURL(found.path).href, external: true };
    });
    // Each file goes on seeing its own place on the disk, and not the bundle's.
    build.onLoad({ filter: SOURCE_FILE }, async ({ path }) => {
      const { contents, loader } = await readSource(path);
      if (!/import\.meta|__dirname|__filename/.test(contents)) return { contents, loader };
      const places = {
        "import.meta.url": pathToFileURL(path).href,
        "import.meta.dirname": dirname(path),
        "import.meta.filename": path,
        __dirname: dirname(path),
        __filename: path,
      };
      const define = Object.fromEntries(Object.entries(places).map(([name, value]) => [name, JSON.stringify(value)]));
      const placed = await transform(contents, { loader, define, sourcefile: path, sourcemap: "inline" }).catch(
        () => undefined,
      );
      // A syntax error is left for the build to report, with its position.
      return placed ? { contents: placed.code, loader: "js" } : { contents, loader };
    });
  },
};

/** Names the line of the user's code that threw. */
function loadFailure(file: string, error: unknown): WakeloopError {
  const frames =
    error instanceof Error ? [...(error.stack ?? "").matchAll(/^ +at (?:.* \()?(.+?)(:\d+):\d+\)?$/gm)] : [];
  const places = frames.map(([, path = "", line]) => (path.startsWith("file:") ? fileURLToPath(path) : path) + line);
  const place =
    places.find((path) => path.startsWith(dirname(file)) && !/node_modules|[\\/]dist[\\/]/.test(path)) ?? file;
  const where = relative(process.cwd(), place);
  if (error instanceof WakeloopError)
    return new WakeloopError(error.code, `${where}: ${error.message.replace(/^\w+: /, "")}`);
  const problem = render(error)
    .replace(/'file:[^']*[\\/]dist[\\/][^']*'/, "from wakeloop")
    .replace(/\.$/, "");
  return new WakeloopError("E_AGENT_LOAD", `${where} failed while loading: ${problem}. Fix it and try again.`);
}
