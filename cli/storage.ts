import { resolve } from "node:path";
import { deployedEnvironment } from "../infra/account/deployed.ts";
import { awsFailure } from "../infra/account/operator.ts";
import { Cleanup } from "../infra/local/cleanup.ts";
import { startCloud } from "../infra/local/cloud.ts";
import { type DataFolder, isDataFolder, openDataFolder, readHostFile } from "../infra/local/data-folder.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { settingsOf } from "../infra/settings.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import type { Environment } from "../shared/agent/model-settings.ts";
import { connect } from "../shared/aws/connect.ts";
import { codeOf, WakeloopError } from "../shared/base/errors.ts";
import type { Ports } from "../shared/base/ports.ts";
import { systemClock } from "../shared/base/time/clock.ts";
import { tell } from "./terminal.ts";

export interface StorageOptions {
  agent: string;
  data: string;
  /** A deployed agent, in place of the data folder. */
  stage?: string;
}

export interface OperatorOptions extends StorageOptions {
  json?: boolean;
}

const WAIT_MS = 15_000;

/**
 * Reaches the storage of a stage, or of the host that is running on the data folder, or else opens that folder and
 * runs no function. `isAlone` is true in that last case.
 */
export async function withStorage(
  options: StorageOptions,
  use: (ports: Ports, agent: Agent, env: Environment, isAlone: boolean) => Promise<void>,
  { mayBeNew = false } = {},
): Promise<void> {
  const { agent, file } = await loadProject(options.agent, { runsTools: false });
  if (options.stage !== undefined) {
    const env = await deployedEnvironment({ agent: agent.name, stage: options.stage });
    return use(connect({ env, warn: tell }), agent, env, false).catch(explainAws);
  }
  // Otherwise a slip of the finger, or a forgotten --stage, would look like an agent with no sessions.
  if (!mayBeNew && !isDataFolder(options.data)) {
    throw new WakeloopError(
      "E_NO_DATA",
      `There is no data folder ${resolve(options.data)}. Name one with --data, or a deployed agent with --stage.`,
    );
  }
  const cleanup = new Cleanup();
  let isAlone = false;
  try {
    const env = await openInTurn(options.data).then(
      async (folder) => {
        cleanup.add(() => folder.level.close());
        // Another host may be at work on an outside table.
        isAlone = !process.env.AWS_ENDPOINT_URL_DYNAMODB;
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
    await use(connect({ env, warn: tell }), agent, env, isAlone);
  } finally {
    await cleanup.run();
  }
}

/** A lock with no host file is another command's, which will soon be done. */
async function openInTurn(path: string): Promise<DataFolder> {
  for (const untilMs = Date.now() + WAIT_MS; ; await systemClock.sleep(100)) {
    try {
      return await openDataFolder(path);
    } catch (error) {
      if (codeOf(error) !== "E_DATA_IN_USE" || Date.now() > untilMs || (await readHostFile(path))) throw error;
    }
  }
}

function explainAws(error: unknown): never {
  if (error instanceof Error && "$metadata" in error) awsFailure("that call")(error);
  throw error;
}
