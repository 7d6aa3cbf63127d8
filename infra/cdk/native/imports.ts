import { createRequire, isBuiltin } from "node:module";
import { basename, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { Metafile, OnResolveArgs, Plugin } from "esbuild";
import { installed, isNative, type Package, packageIn, requirementsOf } from "./package.ts";

const STAND_IN = fileURLToPath(new URL("./stand-in.js", import.meta.url));
/** These need no search, and are most of a bundle's imports. */
const PURE = /^(wakeloop|zod|openai|tslib|@(aws[\w-]*|smithy)\/.*)$/;
const NAMESPACE = "native";
const BARE = /^((?:@[\w.-]+\/)?\w[\w.-]*)(\/.*)?$/;

export interface NativeImport {
  package: Package;
  /** Only other packages ask for it, and they are ready to do without. */
  isOptional: boolean;
  isLoadedAtStart: boolean;
}

/** Finds the native packages that a bundle imports, which cannot be a part of it. */
export class NativeImports {
  /** By folder. Undefined for a package that is not native. */
  readonly #packages = new Map<string, Package | undefined>();
  /** By the name of the module that takes its place. */
  readonly #replaced = new Map<string, Omit<NativeImport, "isLoadedAtStart">>();
  readonly #project: string;

  constructor(project: string) {
    this.#project = project;
  }

  /** Each gets a stand-in. Given `carried`, it is imported by the name that it has there, or else fails to load. */
  plugin(carried?: Map<string, string>): Plugin {
    return {
      name: "native-imports",
      setup: (build) => {
        build.onResolve({ filter: BARE }, (request) => {
          const [, name = "", subpath = ""] = BARE.exec(request.path) ?? [];
          const found = isBuiltin(request.path) || PURE.test(name) ? undefined : this.#native(name, request.resolveDir);
          // Its manifest and its data can be bundled.
          if (found === undefined || subpath.endsWith(".json") || request.importer.startsWith(found.folder + sep))
            return undefined;
          const carriedAs = carried?.get(found.folder);
          if (carriedAs !== undefined) return { path: carriedAs + spelt(found, subpath), external: true };
          const isOptional = isOptionalFor(request, name);
          const path = `${relative(this.#project, found.folder).replaceAll(sep, "/")}${isOptional ? "?" : ""}`;
          this.#replaced.set(`${NAMESPACE}:${path}`, { package: found, isOptional });
          return { path, namespace: NAMESPACE, pluginData: { name, fails: isOptional || carried !== undefined } };
        });
        build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ pluginData: { name, fails } }) => {
          const call = (helper: string): string => `require(${JSON.stringify(STAND_IN)}).${helper}("${name}")`;
          return {
            contents: `module.exports = ${call("standIn")}; ${fails ? `throw ${call("absence")};` : ""}`,
            resolveDir: this.#project,
          };
        });
        // An addon of any other package fails only if it is required. So one that can do without it does.
        build.onLoad({ filter: /\.node$/ }, ({ path }) => ({
          contents: `throw new Error(${JSON.stringify(`${basename(path)} is a native addon`)});`,
        }));
      },
    };
  }

  /** Those whose stand-ins are in the bundle, so not those of code that was dropped. */
  usedIn({ outputs }: Metafile): NativeImport[] {
    const atStart = new Set(Object.keys(outputs).filter((path) => basename(path) === "index.mjs"));
    for (const path of atStart)
      for (const other of outputs[path]?.imports ?? []) if (other.kind === "import-statement") atStart.add(other.path);
    return [...this.#replaced]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([module, replaced]) => {
        const chunk = Object.keys(outputs).find((path) => outputs[path]?.inputs[module]?.bytesInOutput);
        return chunk === undefined ? [] : { ...replaced, isLoadedAtStart: atStart.has(chunk) };
      });
  }

  #native(name: string, from: string): Package | undefined {
    // The bundler, too, falls back on the packages beside this one.
    const found = installed(name, from) ?? installed(name, import.meta.dirname);
    if (found === undefined) return undefined;
    if (!this.#packages.has(found.folder)) this.#packages.set(found.folder, isNative(found) ? found : undefined);
    return this.#packages.get(found.folder);
  }
}

/** A package that asks for one that it does not declare as needed, as `ws` does for `bufferutil`, catches the failure. */
function isOptionalFor({ importer, kind }: OnResolveArgs, name: string): boolean {
  const [folder] = /.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(importer) ?? [];
  if (folder === undefined || kind === "import-statement") return false;
  return !requirementsOf(packageIn(folder, "")).includes(name);
}

/** Node's `import`, unlike the bundler's, needs the file's extension. */
function spelt({ folder, manifest }: Package, subpath: string): string {
  if (subpath === "" || manifest.exports !== undefined) return subpath;
  const file = createRequire(join(folder, "any.js")).resolve(`.${subpath}`);
  return `/${relative(folder, file).replaceAll(sep, "/")}`;
}
