import { Cleanup } from "../infra/local/cleanup.ts";
import { startCloud } from "../infra/local/cloud.ts";
import { openDataFolder, readHostFile } from "../infra/local/data-folder.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { settingsOf } from "../infra/settings.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { connect } from "../shared/aws/connect.ts";
import { codeOf } from "../shared/errors.ts";
import type { Environment } from "../shared/model/settings.ts";
import type { Ports } from "../shared/ports.ts";
import { tell } from "./terminal.ts";

export interface StorageOptions {
  agent: string;
  data: string;
}

/** Reaches the storage of the host that is running on the data folder, or else opens it and runs no function. */
export async function withStorage(
  options: StorageOptions,
  use: (ports: Ports, agent: Agent, env: Environment) => Promise<void>,
): Promise<void> {
  const { agent, file } = await loadProject(options.agent, { runsTools: false });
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
    await use(connect({ env, warn: tell }), agent, env);
  } finally {
    await cleanup.run();
  }
}
