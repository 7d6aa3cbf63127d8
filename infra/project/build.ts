import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { type BuildFailure, type BuildOptions, type BuildResult, build, type Loader, type Plugin, stop } from "esbuild";
import { WakeloopError } from "../../shared/base/errors.ts";
import { decodeText } from "../../shared/base/text/decode.ts";

const require = createRequire(import.meta.url);

export const OWN_PACKAGE = /^wakeloop(\/|$)/;
export const SOURCE_FILE = /\.[cm]?[jt]sx?$/i;

export const NATIVE_ADVICE =
  "A function runs on Linux on arm64, and has only the bundled JavaScript of a package that comes with no binary for that. " +
  "Use another package, or import this one with import() inside a tool that has runOn.";

/** The package that a path lies in, unless that is Wakeloop. */
export function packageOf(path: string): string | undefined {
  const [, name] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(path.replaceAll("\\", "/")) ?? [];
  return name === "wakeloop" ? undefined : name;
}

let buildsRunning = 0;

/** Frees esbuild's process, which all builds share. */
export async function stopIfIdle(): Promise<void> {
  if (buildsRunning === 0) await stop();
}

/** Bundles code that imports the user's agent, and turns the first error into one message. */
export async function buildWithAgent(options: BuildOptions): Promise<BuildResult> {
  buildsRunning += 1;
  try {
    return await build({
      bundle: true,
      platform: "node",
      format: "esm",
      logLevel: "silent",
      // An agent in a folder with nothing installed can still import zod.
      nodePaths: require.resolve.paths("zod") ?? [],
      ...options,
      plugins: [...(options.plugins ?? []), ownPackage],
    });
  } catch (error) {
    const [first] = (error as Partial<BuildFailure>).errors ?? [];
    if (first === undefined) throw error;
    const { location: at, text } = first;
    const next = text.startsWith("Could not resolve")
      ? "Check the name, or install the package."
      : "Fix it and try again.";
    throw new WakeloopError("E_AGENT_BUILD", `${at ? `${at.file}:${at.line}:${at.column + 1}: ` : ""}${text}. ${next}`);
  } finally {
    buildsRunning -= 1;
  }
}

/** `require` is missing in an ES module, and bundled CommonJS needs it. */
export function requireBanner(fromUrl = "import.meta.url"): Record<string, string> {
  return {
    js: `import { createRequire as __createRequire } from "node:module"; const require = __createRequire(${fromUrl});`,
  };
}

/** A source file as any editor may have saved it. esbuild alone reads only UTF-8. */
export async function readSource(path: string): Promise<{ contents: string; loader: Loader }> {
  return {
    contents: await decodeText(await readFile(path)),
    loader: extname(path)
      .toLowerCase()
      .replace(/^\.[cm]?/, "") as Loader,
  };
}

/** `wakeloop` always means the copy that is running, so the agent and its handlers are of one version. */
const ownPackage: Plugin = {
  name: "own-package",
  setup(build) {
    build.onResolve({ filter: OWN_PACKAGE }, ({ path }) => {
      try {
        return { path: require.resolve(path) };
      } catch {
        return undefined;
      }
    });
  },
};
