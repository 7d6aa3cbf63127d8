import { existsSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./folders.ts";

/** The path of recorded traffic, which lies beside the checkout and not in it, or undefined where it is missing. */
export function recorded(name) {
  const path = join(process.env.WAKELOOP_TEST_DATA ?? join(CHECKOUT, "../shared/data"), name);
  if (existsSync(path)) return path;
  console.warn(`Skipping the tests that need ${path}, which is missing.`);
  return undefined;
}
