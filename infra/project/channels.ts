import { existsSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BUILT_IN } from "../../shared/agent/channel.ts";
import type { Courier } from "../../shared/agent/courier.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Receiver } from "../../shared/agent/receiver.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { isRecord } from "../../shared/base/options.ts";

export type Half = "receiver" | "courier";

/** By the name of their channel. */
export interface ChannelCode {
  receivers: Record<string, Receiver>;
  couriers: Record<string, Courier>;
}

const NEEDS = { receiver: "receive", courier: "send" } as const;

/** For each channel that has code, the file that exports this half of it. */
export function channelFiles(
  agent: Agent,
  agentFile: string,
  half: Half,
): { name: string; file: string; isOwn: boolean }[] {
  return agent.channels.flatMap(({ name, module }) => {
    if (module === undefined) return [];
    const isOwn = !module.startsWith(BUILT_IN);
    const builtIn = new URL(`../../shared/channels/${name}/${half}${extname(import.meta.url)}`, import.meta.url);
    return { name, isOwn, file: isOwn ? resolve(dirname(agentFile), module) : fileURLToPath(builtIn) };
  });
}

/** `importOwn` loads a file of the user's. */
export async function loadChannels(
  agent: Agent,
  agentFile: string,
  importOwn: (file: string) => Promise<Record<string, unknown>>,
): Promise<ChannelCode> {
  const load = async <Code>(half: Half): Promise<Record<string, Code>> => {
    const all: Record<string, Code> = {};
    for (const { name, file, isOwn } of channelFiles(agent, agentFile, half)) {
      const refuse = (problem: string): WakeloopError =>
        new WakeloopError("E_CHANNEL", `The ${name} channel's module, ${file}, ${problem}`);
      if (!existsSync(file)) throw refuse("does not exist. Give its path from the agent's file, with its extension.");
      const code = (await (isOwn ? importOwn(file) : import(pathToFileURL(file).href)))[half];
      if (!isRecord(code) || typeof code[NEEDS[half]] !== "function")
        throw refuse(`has no ${half}. Add: export const ${half} = { ${NEEDS[half]}(…) { … } };`);
      all[name] = code as Code;
    }
    return all;
  };
  return { receivers: await load("receiver"), couriers: await load("courier") };
}
