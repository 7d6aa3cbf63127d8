import { readHostFile } from "../infra/local/data-folder.ts";
import { type Door, type Host, startHost } from "../infra/local/host.ts";
import type { Project } from "../infra/project/load-agent.ts";
import { codeOf } from "../shared/errors.ts";
import { tell } from "./terminal.ts";

/** A call that is cut short has an unknown outcome, so a command that has its answer waits for other sessions' calls. */
const PATIENCE_MS = 15 * 60_000;

export function announceModel(model: Host["model"]): void {
  tell(
    model === undefined
      ? "Using the demo model, which is scripted and only quotes what the tools give it.\n" +
          "For a real one, set OPENAI_MODEL and either OPENAI_API_KEY or OPENAI_BASE_URL."
      : `Using ${model}.`,
  );
}

/** Runs `use` against the `wakeloop dev` that serves this agent from `dataDir`, or else against a host of its own. */
export async function withDoor(project: Project, dataDir: string, use: (door: Door) => Promise<void>): Promise<void> {
  let host: Host;
  try {
    host = await startHost({ agent: project.agent, dataDir, env: process.env, warn: tell });
  } catch (error) {
    const running = codeOf(error) === "E_DATA_IN_USE" ? await readHostFile(dataDir) : undefined;
    if (running?.agentFile !== project.file) throw error;
    tell('Joining the "wakeloop dev" that is running on this data folder.');
    announceModel(running.model);
    return use(running);
  }
  announceModel(host.model);
  try {
    await use(host.door);
  } finally {
    await host.close(PATIENCE_MS);
  }
}
