import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A run starts hundreds of processes on the same modules. From Node 22 on, they compile each only once. */
export function setup() {
  const folder = mkdtempSync(join(tmpdir(), "wakeloop-test-"));
  process.env.NODE_COMPILE_CACHE = folder;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
