import { join, sep } from "node:path";
import { isSecretPath } from "../../../shared/base/text/secret-files.ts";
import type { Cargo } from "../cargo.ts";
import { LIBRARY, suitsLambda } from "./binary.ts";
import {
  filesOf,
  hasLambdaAddon,
  installed,
  isBuild,
  isLambdaBuild,
  isLinked,
  isNative,
  type Package,
  requirementsOf,
} from "./package.ts";

type Download = (name: string, range: string) => Promise<Package>;

/** The `node_modules` of a function: the project's installed packages, with Lambda's binaries in place of this machine's. */
export class Tree {
  readonly #download: Download;
  readonly #downloads = new Map<string, Promise<Package>>();
  /** By its folder in the bundle. */
  readonly #placed = new Map<string, Package>();

  constructor(download: Download) {
    this.#download = download;
  }

  /** The package, among this one and all that it requires, that has no binary for Lambda. */
  async lacking(root: Package): Promise<Package | undefined> {
    const reached = new Map([[root.folder, root]]);
    for (const each of reached.values()) {
      if (isNative(each) && !hasLambdaAddon(each) && !(await this.#buildsOf(each)).some(hasBinary)) return each;
      for (const needed of installedFor(each, requirementsOf(each))) reached.set(needed.folder, needed);
    }
    return undefined;
  }

  /** Lays packages out as npm would, and gives the name under which each is found, by its folder on this machine. */
  async plant(roots: Package[]): Promise<Map<string, string>> {
    const names = new Map<string, string>();
    for (const root of roots) {
      const name = this.#placed.has(`node_modules/${root.name}`) ? `${root.name}-${names.size}` : root.name;
      this.#placed.set(`node_modules/${name}`, root);
      names.set(root.folder, name);
    }
    // Breadth first, so that nothing is put in the way of a package that has found its own already.
    for (const [place, each] of this.#placed)
      for (const needed of await this.#dependenciesOf(each)) {
        const seen = this.#seenFrom(place, needed.name);
        if (seen?.folder === needed.folder) continue;
        this.#placed.set(`${seen ? `${place}/` : ""}node_modules/${needed.name}`, needed);
      }
    return names;
  }

  cargo(): Cargo[] {
    return [...this.#placed].flatMap(([place, each]) =>
      filesOf(each.folder)
        .filter((file) => !(isLinked(each) && isSecretPath(file.replaceAll(sep, "/"))))
        .filter((file) => !LIBRARY.test(file) || suitsLambda(join(each.folder, file)))
        .map((file) => ({ from: join(each.folder, file), to: join(place, file), owner: each.name })),
    );
  }

  #seenFrom(place: string, name: string): Package | undefined {
    const above = place.lastIndexOf("/node_modules/");
    return (
      this.#placed.get(`${place}/node_modules/${name}`) ??
      (above < 0 ? this.#placed.get(`node_modules/${name}`) : this.#seenFrom(place.slice(0, above), name))
    );
  }

  async #dependenciesOf(parent: Package): Promise<Package[]> {
    const optional = Object.keys(parent.manifest.optionalDependencies ?? {}).filter((name) => !isBuild(name));
    const usable: Package[] = [];
    for (const each of installedFor(parent, optional))
      if (allows(each.manifest.os, "linux") && allows(each.manifest.cpu, "arm64") && !(await this.lacking(each)))
        usable.push(each);
    return [...installedFor(parent, requirementsOf(parent)), ...usable, ...(await this.#buildsOf(parent))];
  }

  async #buildsOf(parent: Package): Promise<Package[]> {
    const builds: Package[] = [];
    for (const [name, range] of Object.entries(parent.manifest.optionalDependencies ?? {})) {
      if (!isLambdaBuild(name)) continue;
      const here = installed(name, parent.folder);
      builds.push(here?.manifest.version === range ? here : await this.#downloaded(name, range));
    }
    return builds;
  }

  #downloaded(name: string, range: string): Promise<Package> {
    const download = this.#downloads.get(`${name}@${range}`) ?? this.#download(name, range);
    this.#downloads.set(`${name}@${range}`, download);
    return download;
  }
}

function installedFor({ folder }: Package, names: string[]): Package[] {
  return names.flatMap((name) => installed(name, folder) ?? []);
}

/** It may be a program, and then its name tells nothing. */
function hasBinary({ folder }: Package): boolean {
  const files = filesOf(folder);
  const addons = files.filter((file) => file.endsWith(".node"));
  return (addons.length > 0 ? addons : files).some((file) => suitsLambda(join(folder, file)));
}

/** As npm reads `os` and `cpu`. */
function allows(list: string[] | undefined, value: string): boolean {
  const entries = [list ?? []].flat();
  return !entries.includes(`!${value}`) && (entries.includes(value) || entries.every((entry) => entry.startsWith("!")));
}
