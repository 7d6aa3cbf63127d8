import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { CHECKOUT } from "../support/folders.ts";
import { bundleSimulation } from "./bundle.js";

// Under Vitest each `import()` takes real time, in which the fake clock runs on. In a bundle it takes none.

async function load() {
  // Vitest leaves what is in there to Node.
  const cache = join(CHECKOUT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "simulation-"));
  try {
    return await import(pathToFileURL(await bundleSimulation(CHECKOUT, join(folder, "whole.mjs"))).href);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export const { runSeeds, simulate, simulateOneFault } = await load();
