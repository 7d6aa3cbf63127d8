import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import spawn from "cross-spawn";
import { extract } from "tar";
import { messageOf, WakeloopError } from "../../../shared/base/errors.ts";
import { type Package, packageIn } from "./package.ts";

const NPM_MS = 600_000;
/** A range, which the lock file narrows to one version. */
const LOOSE = /^([\^~<>*]|\d+(\.\d+)?(\.x)?$)/;
/** A name and a version of the registry. Packing a repository or a folder would run its scripts. */
const FROM_REGISTRY = /^(@\w[\w.-]*\/)?\w[\w.-]*@(npm:(@\w[\w.-]*\/)?\w[\w.-]*@)?[\d^~<>=*][\w.+^~<>=*| -]*$/;

/** Unpacks a package under `scratch`, and runs nothing of it. npm starts in the project, so its registry and cache apply. */
export async function download(name: string, range: string, project: string, scratch: string): Promise<Package> {
  const locked = lockedIn(project, name);
  const spec = `${name}@${(LOOSE.test(range) && locked[0]?.version) || range}`;
  const failure = (why: string): WakeloopError =>
    new WakeloopError("E_NATIVE_DOWNLOAD", `${spec}, the binary for Lambda, could not be fetched: ${why}`);
  if (!FROM_REGISTRY.test(spec)) throw failure("it is not in a registry. Use a release of the package that needs it.");

  const folder = await mkdtemp(join(scratch, "package-"));
  const { filename, version, integrity } = await pack(spec, project, folder).catch((error: unknown) => {
    throw failure(`${messageOf(error)}. Check that "npm pack ${spec}" works in ${project}.`);
  });
  const expected = locked.find((entry) => entry.version === version)?.integrity;
  if (expected?.includes("sha512-") && !expected.includes(integrity))
    throw failure("it is not the one that package-lock.json records. Check which registry npm uses.");
  const unpacked = join(folder, "node_modules", name);
  await mkdir(unpacked, { recursive: true });
  await extract({ file: join(folder, filename), cwd: unpacked, strip: 1, preserveOwner: false });
  return packageIn(unpacked, name);
}

async function pack(
  spec: string,
  cwd: string,
  into: string,
): Promise<Record<"filename" | "version" | "integrity", string>> {
  const flags = ["--json", "--ignore-scripts", "--prefer-offline", "--workspaces=false", `--pack-destination=${into}`];
  const npm = spawn("npm", ["pack", spec, ...flags], { cwd, stdio: ["ignore", "pipe", "ignore"], timeout: NPM_MS });
  const [printed, [code]] = await Promise.all([text(npm.stdout as NodeJS.ReadableStream), once(npm, "close")]);
  const result = JSON.parse(printed || "{}");
  if (code !== 0) throw new Error(result.error?.summary?.split("\n")[0] ?? "npm did not finish");
  return Object.values<never>(result)[0] as never;
}

/** npm's lock file records the builds for every platform, and not only those that it installed. */
function lockedIn(folder: string, name: string): { version?: string; integrity?: string }[] {
  const file = join(folder, "package-lock.json");
  if (!existsSync(file)) return folder === dirname(folder) ? [] : lockedIn(dirname(folder), name);
  const entries = Object.entries<object>(JSON.parse(readFileSync(file, "utf8").trim()).packages ?? {});
  return entries.flatMap(([path, entry]) => (path.endsWith(`node_modules/${name}`) ? entry : []));
}
