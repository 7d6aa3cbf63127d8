import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type Plugin, transform } from "esbuild";
import { holdsPrivateKey, isSecretPath } from "../../shared/base/text/secret-files.ts";
import { readSource, SOURCE_FILE } from "../project/build.ts";
import type { Cargo } from "./cargo.ts";

const OWN_FOLDER = fileURLToPath(new URL("../../", import.meta.url));
const KEY_BYTES_MAX = 1024 * 1024;

/** These stand for a module's place while it is searched. esbuild puts them in code alone, never in a string or a comment. */
const MARKS = {
  "import.meta.url": "__wakeloopUrl",
  "import.meta.dirname": "__wakeloopDirname",
  __dirname: "__wakeloopDirname",
};
/** Its groups are the quote, the text that is spelt out, and the rest of the first argument. */
const BY_URL =
  /new URL\(\s*(["'`])((?:(?!\1|\$\{).){1,400})(?=\1|\$\{)((?:(?!new URL)[^;]){1,200}?),\s*__wakeloopUrl\s*\)/g;
const BY_JOIN = /(?<=(?:join|resolve)\(\s{0,80})__wakeloopDirname((?:,\s*"[^"\\\n]{1,400}"(?=\s*[,)]))+)/g;
/** How an ES module makes a `__dirname` of its own. */
const OWN_DIRNAME = /\b__dirname = .{0,80}__wakeloopUrl/;

/** The files and folders that modules name, as in `new URL("./template.html", import.meta.url)`. */
export class Assets {
  /** By the folder of the bundle in which it would lie, each one's path on this machine. */
  readonly #named = new Map<string, string>();
  readonly #project: string;

  constructor(agentFile: string) {
    this.#project = dirname(agentFile);
  }

  /** Loads the project's modules and ours, and points what they name into the bundle. */
  readonly plugin: Plugin = {
    name: "assets",
    setup: (build) => {
      build.onLoad({ filter: SOURCE_FILE, namespace: "file" }, async ({ path }) => {
        if (path.includes("node_modules") && !path.startsWith(OWN_FOLDER)) return undefined;
        const source = await readSource(path);
        if (!/import\.meta|__dirname/.test(source.contents)) return source;
        const options = { loader: source.loader, sourcefile: path, define: MARKS };
        // A syntax error is left for the build to report, with its position.
        const marked = await transform(source.contents, { ...options, charset: "utf8", sourcemap: "inline" }).catch(
          () => ({ code: "" }),
        );
        const contents = this.#repoint(marked.code, path);
        return contents === undefined ? source : { contents, loader: "js" };
      });
    },
  };

  /** Only what `code` still names counts, so the files of code that was dropped stay behind. */
  namedIn(code: string, isWanted: (path: string) => boolean): { cargo: Cargo[]; warnings: string[] } {
    const [cargo, warnings]: [Cargo[], string[]] = [[], []];
    for (const [place, asset] of this.#named) {
      if (!code.includes(place) || !isWanted(asset)) continue;
      const leaveOut = (path: string, why: string): void =>
        void warnings.push(`${this.#shown(path)} is not deployed, since ${why}`);
      if (!existsSync(asset)) leaveOut(asset, "it does not exist. Check the name in the code.");
      else if (existsSync(join(asset, ".git"))) leaveOut(asset, "it is a repository. Name a folder inside it.");
      else
        for (const from of filesIn(asset)) {
          if (this.#isSecret(from)) leaveOut(from, "it may hold secrets. Give a tool those with secret().");
          else cargo.push({ from, to: join(place, relative(dirname(asset), from)), owner: this.#shown(asset) });
        }
    }
    return { cargo, warnings };
  }

  /** Undefined if the module names no asset. */
  #repoint(marked: string, module: string): string | undefined {
    let isChanged = false;
    const placeOf = (asset: string): string | undefined => {
      // Code names a folder around itself to learn where it is, and that may be the whole project.
      if (module.startsWith(join(asset, sep))) return undefined;
      const id = createHash("sha256").update(this.#shown(asset)).digest("hex").slice(0, 12);
      this.#named.set(`assets/${id}`, asset);
      isChanged = true;
      return `assets/${id}`;
    };
    const code = (OWN_DIRNAME.test(marked) ? marked.replace(/(?<=\(\s{0,80})__dirname(?=,)/g, MARKS.__dirname) : marked)
      .replace(BY_URL, (whole, quote: string, text: string, rest: string) => {
        // Of a name that is computed, the folder is taken.
        const known = rest === quote ? text : text.slice(0, text.lastIndexOf("/") + 1);
        const asset = pathOf(known, module);
        const place = asset && placeOf(asset);
        if (!place) return whole;
        const name = known.split("/").findLast(Boolean) + (known.endsWith("/") ? "/" : "") + text.slice(known.length);
        return `/* @__PURE__ */ new URL(${quote}${place}/${name}${rest}, /* @__PURE__ */ (() => import.meta.url)())`;
      })
      .replace(BY_JOIN, (whole, names: string) => {
        const asset = join(dirname(module), ...JSON.parse(`[${names.slice(1)}]`));
        const place = placeOf(resolve(asset));
        return place ? `import.meta.dirname, ${JSON.stringify(`${place}/${basename(asset)}`)}` : whole;
      });
    if (!isChanged) return undefined;
    return code.replaceAll("__wakeloopUrl", "import.meta.url").replaceAll("__wakeloopDirname", "import.meta.dirname");
  }

  /** The same on every machine, so that a bundle is too. */
  #shown(path: string): string {
    const shown = path.startsWith(OWN_FOLDER)
      ? join("wakeloop", relative(OWN_FOLDER, path))
      : relative(this.#project, path);
    return shown.replaceAll(sep, "/");
  }

  #isSecret(file: string): boolean {
    const text = statSync(file).size > KEY_BYTES_MAX ? "" : readFileSync(file, "latin1");
    if (holdsPrivateKey(text)) return true;
    // A database's certificates come under a name that keys have too.
    if (file.endsWith(".pem") && /^-----BEGIN (CERTIFICATE|PUBLIC KEY)-----/m.test(text)) return false;
    return [file, realpathSync(file)].some((path) => isSecretPath(this.#shown(path)));
  }
}

/** Undefined unless `reference` is a relative one, to a file. */
function pathOf(reference: string, module: string): string | undefined {
  if (reference === "" || /^([a-z][a-z\d+.-]*:|[/?#])/i.test(reference)) return undefined;
  const url = new URL(reference.replace(/%(?![\da-f]{2})/gi, "%25"), pathToFileURL(module));
  return resolve(fileURLToPath(url));
}

/** Follows links, except those that lead nowhere or in a circle. Hidden files and installed packages are left out. */
function filesIn(path: string, above: string[] = []): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.isFile() ? [path] : [];
  const real = realpathSync(path);
  if (above.some((folder) => join(folder, sep).startsWith(join(real, sep)))) return [];
  return readdirSync(path)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((name) => filesIn(join(path, name), [...above, real]));
}
