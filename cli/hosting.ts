import { setTimeout } from "node:timers/promises";
import { type HostFile, readHostFile, writeHostFile } from "../infra/local/data-folder.ts";
import { REAL_MODEL_HINT } from "../infra/local/demo/script.ts";
import { type Door, type Host, startHost } from "../infra/local/host.ts";
import type { Project } from "../infra/project/load-agent.ts";
import { areCurrent } from "../infra/project/reloader.ts";
import { codeOf } from "../shared/base/errors.ts";
import { warn } from "./causes.ts";
import { POLL_MS } from "./client.ts";
import { tell } from "./terminal.ts";
import { INTERRUPTED } from "./turn.ts";

/** A call that is cut short has an unknown outcome, so a command that has its answer waits for other sessions' calls. */
const PATIENCE_MS = 15 * 60_000;
const RELOAD_MS_MAX = 30_000;

export function announceModel(model: Host["model"]): void {
  tell(
    model === undefined
      ? `Using the demo model, which is scripted and only quotes what the tools give it.\n${REAL_MODEL_HINT}`
      : `Using ${model}.`,
  );
}

/** A command that follows an edit is meant for the new code, so it lets `dev` catch up. */
async function afterReload(dataDir: string): Promise<HostFile | undefined> {
  for (const untilMs = Date.now() + RELOAD_MS_MAX; ; await setTimeout(POLL_MS)) {
    const running = await readHostFile(dataDir);
    if (areCurrent(running?.dev?.stamps ?? {}) || Date.now() > untilMs) return running;
  }
}

/**
 * Runs `use` against the `wakeloop dev` that serves this agent from `dataDir`, or else against a host of its own.
 * With `settles`, that host first does what is queued, and afterwards what `use` has set off in other sessions.
 */
export async function withDoor(
  project: Project,
  dataDir: string,
  use: (door: Door) => Promise<void>,
  settles = false,
): Promise<void> {
  let host: Host;
  try {
    host = await startHost({ agent: project.agent, channels: project.channels, dataDir, env: process.env, warn });
  } catch (error) {
    const running = codeOf(error) === "E_DATA_IN_USE" ? await afterReload(dataDir) : undefined;
    if (running?.agentFile !== project.file || running.dev === undefined) throw error;
    tell('Joining the "wakeloop dev" that is running on this data folder.');
    const { problem, sourceDigest } = running.dev;
    if (problem !== undefined || sourceDigest !== project.sourceDigest) {
      tell(`Warning: it has not reloaded, and serves an older version. ${problem ?? "See what it has printed."}`);
    }
    announceModel(running.dev.model);
    return use(running.dev);
  }
  announceModel(host.model);
  try {
    await writeHostFile(dataDir, { agentFile: project.file, cloudEnv: host.cloudEnv });
    if (settles) await host.settle();
    await use(host.door);
    if (settles && process.exitCode !== INTERRUPTED) await host.settle();
  } finally {
    await host.close(PATIENCE_MS);
  }
}
