import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { Blueprint } from "./blueprint.ts";

export const DRAWING_FILE = "blueprint.json";
export type Drawing = { blueprint: Blueprint } | { code: `E_${string}`; problem: string };

/**
 * Loads and bundles an agent in a process of its own. A construct cannot await, and this way one agent's `.env`
 * reaches neither the CDK app nor the agent beside it.
 */
export function drawApart(agentFile: string, folder: string): Blueprint {
  const script = fileURLToPath(new URL("./draw.js", import.meta.url));
  const { error, status, signal } = spawnSync(process.execPath, [script, agentFile, folder], {
    stdio: ["ignore", 2, 2],
  });
  const result = join(folder, DRAWING_FILE);
  if (!existsSync(result)) {
    throw new WakeloopError(
      "E_AGENT_LOAD",
      `${agentFile} ended the process that loaded it (${error?.message ?? signal ?? `exit code ${status}`}). Try it with "wakeloop doctor".`,
    );
  }
  const drawing: Drawing = JSON.parse(readFileSync(result, "utf8"));
  if ("code" in drawing) throw new WakeloopError(drawing.code, drawing.problem);
  return drawing.blueprint;
}
