import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Wakeloop's package, seen from dist/. */
export const OWN_FOLDER = dirname(fileURLToPath(new URL("../../../package.json", import.meta.url)));

const IMPORTED = / from "((?:@[\w-]+\/)?[\w-]+)(?:\/[^"]*)?";$/gm;

/** How each package manager adds a package, by its lock file. One of them cannot work in another's node_modules. */
const MANAGERS = {
  "package-lock.json": { add: "npm install", dev: "--save-dev" },
  "pnpm-lock.yaml": { add: "pnpm add", dev: "--save-dev" },
  "yarn.lock": { add: "yarn add", dev: "--dev" },
};

/** The packages that some of `files` import and the project lacks, each as it is to be installed. */
export function lackingPackages(files: ReadonlyMap<string, string>, counts: (path: string) => boolean): string[] {
  const versions = dependenciesOf(OWN_FOLDER);
  const imported = [...files].flatMap(([path, text]) =>
    counts(path) ? [...text.matchAll(IMPORTED)].map(([, name = ""]) => name) : [],
  );
  return [...new Set(imported)]
    .filter((name) => name !== "wakeloop" && !isOwnDependency(name))
    .sort()
    .map((name) => `${name}@${/0\.\d+|\d+/.exec(versions[name] ?? "")?.[0] ?? "latest"}`);
}

export function installCommand(packages: readonly string[], { isDev = false } = {}): string {
  const found = foldersUp().flatMap((folder) =>
    Object.entries(MANAGERS).flatMap(([lock, manager]) => (existsSync(join(folder, lock)) ? manager : [])),
  );
  const { add, dev } = found[0] ?? MANAGERS["package-lock.json"];
  return [add, ...(isDev ? [dev] : []), ...packages].join(" ");
}

export function isInstalled(name: string): boolean {
  return foldersUp().some((folder) => existsSync(join(folder, "node_modules", name)));
}

/** Being installed is not enough: npm hoists Wakeloop's own dependencies, such as zod, and pnpm hides them. */
function isOwnDependency(name: string): boolean {
  return isInstalled(name) && foldersUp().some((folder) => name in dependenciesOf(folder));
}

function dependenciesOf(folder: string): Record<string, string> {
  try {
    const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    return { ...dependencies, ...devDependencies };
  } catch {
    return {};
  }
}

function foldersUp(folder = process.cwd()): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUp(dirname(folder))];
}
