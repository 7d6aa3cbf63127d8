import { Cleanup } from "../infra/local/cleanup.ts";
import { startCloud } from "../infra/local/cloud.ts";
import { openDataFolder, readHostFile } from "../infra/local/data-folder.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { settingsOf } from "../infra/settings.ts";
import { connect } from "../shared/aws/connect.ts";
import * as control from "../shared/control/pause.ts";
import { codeOf } from "../shared/errors.ts";
import type { Ports } from "../shared/ports.ts";
import { count } from "../shared/text/cut.ts";
import { answer, tell } from "./terminal.ts";

export interface SwitchOptions {
  agent: string;
  data: string;
}

export function pause(options: SwitchOptions): Promise<void> {
  return withStorage(options, async (ports, name) => {
    const state = (await control.pause(ports, name)) ? "is paused" : "was paused already";
    answer(`${name} ${state}. Messages are kept until "wakeloop resume".`);
  });
}

export function resume(options: SwitchOptions): Promise<void> {
  return withStorage(options, async (ports, name) => {
    const held = await control.resume(ports, name);
    const next = held === 0 ? "" : ` ${count(held, "held session")} will go on whenever the agent is running.`;
    answer(`${name} is not paused now.${next}`);
  });
}

/** Reaches the storage of the host that is running on the data folder, or else opens it and runs no function. */
async function withStorage(
  options: SwitchOptions,
  use: (ports: Ports, agentName: string) => Promise<void>,
): Promise<void> {
  const { agent, file } = await loadProject(options.agent);
  const cleanup = new Cleanup();
  try {
    const env = await openDataFolder(options.data).then(
      async (folder) => {
        cleanup.add(() => folder.level.close());
        const cloud = {
          agentName: agent.name,
          settings: settingsOf(agent),
          folder,
          env: process.env,
          secrets: new Map(),
        };
        return (await startCloud(cloud, cleanup)).env;
      },
      async (error: unknown) => {
        const running = codeOf(error) === "E_DATA_IN_USE" ? await readHostFile(options.data) : undefined;
        if (running?.agentFile !== file) throw error;
        return running.cloudEnv;
      },
    );
    await use(connect({ env, warn: tell }), agent.name);
  } finally {
    await cleanup.run();
  }
}
