import { WakeloopError } from "../../../shared/base/errors.ts";
import type { Cargo } from "../cargo.ts";
import { download } from "./download.ts";
import type { NativeImport } from "./imports.ts";
import type { Package } from "./package.ts";
import { Tree } from "./tree.ts";

export interface Carried {
  /** The name by which the bundle imports each, by its folder on this machine. */
  names: Map<string, string>;
  cargo: Cargo[];
  warnings: string[];
}

/** Gathers native packages for Lambda. It throws for one that has no binary for it, unless Lambda may never load that. */
export async function carry(
  imports: NativeImport[],
  { project, scratch, hasWorkers }: { project: string; scratch: string; hasWorkers: boolean },
): Promise<Carried> {
  const tree = new Tree((name, range) => download(name, range, project, scratch));
  const [roots, warnings] = [new Map<string, Package>(), [] as string[]];
  for (const { package: root, isOptional, isLoadedAtStart } of imports) {
    const lacking = await tree.lacking(root);
    if (lacking === undefined) {
      roots.set(root.folder, root);
      continue;
    }
    const subject = `The package "${lacking.name}" ${lacking.manifest.version}${lacking === root ? "" : `, which "${root.name}" needs,`}`;
    const problem = `${subject} has native code, and publishes no binary for Lambda (Linux on arm64, glibc 2.34, Node 24)`;
    if (isOptional) warnings.push(`${problem}. The package that asks for it must do without it there.`);
    else if (hasWorkers && !isLoadedAtStart) warnings.push(`${problem}. Only a tool with runOn can import it.`);
    else
      throw new WakeloopError(
        "E_NATIVE",
        `${problem}. Its install script is not run. Use a version or another package that comes with that binary, or import this one with import() inside a tool that has runOn.`,
      );
  }
  return { names: await tree.plant([...roots.values()]), cargo: tree.cargo(), warnings };
}
