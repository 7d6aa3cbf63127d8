import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { suitsLambda } from "./binary.ts";

type Ranges = Record<string, string>;

interface Manifest {
  version?: string;
  dependencies?: Ranges;
  optionalDependencies?: Ranges;
  peerDependencies?: Ranges;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
  scripts?: Record<string, string>;
  os?: string[];
  cpu?: string[];
  exports?: unknown;
  browser?: unknown;
}

export interface Package {
  /** By which it is imported. */
  name: string;
  /** Its real path. */
  folder: string;
  manifest: Manifest;
}

export function packageIn(folder: string, name: string): Package {
  // trim() takes a byte order mark off.
  const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8").trim());
  return { name, folder: realpathSync(folder), manifest };
}

/** The package that code in the folder `from` gets by this name. */
export function installed(name: string, from: string): Package | undefined {
  // The slash tells a package from Node's own module of that name.
  const roots = createRequire(join(from, "any.js")).resolve.paths(`${name}/`) ?? [];
  const root = roots.find((each) => existsSync(join(each, name, "package.json")));
  return root === undefined ? undefined : packageIn(join(root, name), name);
}

/** It is the project's own, as in a workspace, and so its folder holds more than was ever published. */
export function isLinked({ folder }: Package): boolean {
  return !folder.includes("node_modules");
}

/** Those that it cannot do without. */
export function requirementsOf({ manifest }: Package): string[] {
  return Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
    (name) => !manifest.optionalDependencies?.[name] && !manifest.peerDependenciesMeta?.[name]?.optional,
  );
}

/** Relative paths. Its repository and the packages installed inside it are no part of it. */
export function filesOf(folder: string, within = ""): string[] {
  return readdirSync(join(folder, within), { withFileTypes: true }).flatMap((entry) => {
    const path = join(within, entry.name);
    if (path === "node_modules" || entry.name === ".git") return [];
    return entry.isDirectory() ? filesOf(folder, path) : entry.isFile() ? path : [];
  });
}

/** A package that holds another's binary for one platform, such as `@img/sharp-linux-arm64`. */
export function isBuild(name: string): boolean {
  return /linux|darwin|win32|windows/.test(name) && /x64|x86|arm|aarch64|ia32|universal/.test(name);
}

export function isLambdaBuild(name: string): boolean {
  return /linux/.test(name) && /arm64|aarch64/.test(name) && !/musl/.test(name);
}

export function hasLambdaAddon({ folder }: Package): boolean {
  return filesOf(folder).some((file) => file.endsWith(".node") && suitsLambda(join(folder, file)));
}

/** Whether it works only beside a binary. One that has JavaScript to fall back on is left to the check of the bundles. */
export function isNative(found: Package): boolean {
  const { name, folder, manifest } = found;
  // A project's own packages often list the builds of their tools, to have npm install them.
  const isItsBuild = (other: string): boolean => isBuild(other) && (!isLinked(found) || other.includes(basename(name)));
  if (Object.keys(manifest.optionalDependencies ?? {}).some(isItsBuild) || hasLambdaAddon(found)) return true;
  const compiles =
    existsSync(join(folder, "binding.gyp")) || /gyp|prebuild|cmake-js/.test(manifest.scripts?.install ?? "");
  return compiles && manifest.browser === undefined && !existsSync(join(folder, "fallback.js"));
}
