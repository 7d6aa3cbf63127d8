import type { Channel } from "./channel.ts";

/** All that `webhook` knows of an agent. It is plain data, so that function never loads the agent's code. */
export interface Manifest {
  name: string;
  channels: readonly Pick<Channel, "name" | "secrets" | "options">[];
  heartbeats: readonly { name: string }[];
}

export function manifestOf(agent: Manifest): Manifest {
  return {
    name: agent.name,
    channels: agent.channels.map(({ name, secrets, options }) => ({ name, secrets, options })),
    heartbeats: agent.heartbeats.map(({ name }) => ({ name })),
  };
}
