import type { Secret } from "./secret.ts";

/** All that `webhook` knows of an agent. It is plain data, so that function never loads the agent's code. */
export interface Manifest {
  name: string;
  channels: readonly { name: string; secrets: Readonly<Record<string, Secret>> }[];
}

export function manifestOf(agent: Manifest): Manifest {
  return { name: agent.name, channels: agent.channels.map(({ name, secrets }) => ({ name, secrets })) };
}
