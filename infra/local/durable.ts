import { open } from "node:fs/promises";
import { dirname } from "node:path";

/** A file's name is in its folder, so the file survives a power cut only once that has been synced too. */
export async function syncFolder(path: string): Promise<void> {
  // Windows cannot sync a folder, and journals its names by itself.
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** Syncs `path`, `top`, and each folder between them. */
export async function syncFolders(path: string, top: string): Promise<void> {
  await Promise.all([syncFolder(path), path.length > top.length && syncFolders(dirname(path), top)]);
}
