import { chmod, copyFile, mkdir, readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { FunctionName } from "../settings.ts";

/** A file that a function has beside its code. */
export interface Cargo {
  from: string;
  /** Within the bundle. */
  to: string;
  /** The asset or the package that it is a part of. */
  owner: string;
}

const MB = 1024 * 1024;
/** Lambda's limit, unzipped. The lower one for a zip file does not hold for code that comes by way of S3, as CDK's does. */
const FUNCTION_BYTES_MAX = 250 * MB;

/** Copies files into a bundle's folder, unless Lambda would refuse the whole for its size. */
export async function stow(name: FunctionName, folder: string, cargo: Cargo[]): Promise<void> {
  const code = (await readdir(folder)).map((file) => ({ from: join(folder, file), owner: "the code" }));
  const sizes = new Map<string, number>();
  for (const { from, owner } of [...code, ...cargo])
    sizes.set(owner, (sizes.get(owner) ?? 0) + (await stat(from)).size);
  checkSize(name, sizes);
  for (const { from, to } of cargo) {
    const target = join(folder, to);
    await mkdir(dirname(target), { recursive: true });
    await copyFile(from, target);
    // A function does not run as the owner of its files.
    await chmod(target, (await stat(from)).mode & 0o100 ? 0o755 : 0o644);
  }
}

function checkSize(name: FunctionName, sizes: Map<string, number>): void {
  const total = [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
  if (total < FUNCTION_BYTES_MAX) return;
  const inMb = (bytes: number): string => `${Math.ceil(bytes / MB)} MB`;
  const largest = [...sizes].sort(([, a], [, b]) => b - a).slice(0, 3);
  throw new WakeloopError(
    "E_BUNDLE_SIZE",
    `The ${name} function would take ${inMb(total)}, and Lambda allows ${inMb(FUNCTION_BYTES_MAX)}. ` +
      `Its largest parts are ${largest.map(([owner, bytes]) => `${owner} (${inMb(bytes)})`).join(", ")}. ` +
      "Keep large files in S3, and read them when the tool runs.",
  );
}
