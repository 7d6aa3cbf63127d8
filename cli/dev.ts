import { resolve } from "node:path";
import { writeHostFile } from "../infra/local/data-folder.ts";
import { startHost } from "../infra/local/host.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { announceModel } from "./hosting.ts";
import { answer, tell } from "./terminal.ts";

export interface DevOptions {
  agent: string;
  data: string;
  port: number;
}

export async function dev(options: DevOptions): Promise<void> {
  const { agent, file, sourceDigest } = await loadProject(options.agent);
  const host = await startHost({ agent, dataDir: options.data, port: options.port, env: process.env, warn: tell });
  const joinable = { ...host.door, model: host.model, sourceDigest };
  await writeHostFile(options.data, { agentFile: file, cloudEnv: host.cloudEnv, dev: joinable });

  announceModel(host.model);
  answer(`${agent.name} is ready at ${host.url}, with its data in ${resolve(options.data)}.`);
  const token = agent.channels.find(({ name }) => name === "http")?.secrets.token?.secretName;
  tell(
    token === undefined
      ? 'It has no http channel. Talk to it with "wakeloop chat" in another terminal.'
      : `Talk to it with "wakeloop chat" in another terminal. Or give that shell the same ${token}, and use HTTP:\n` +
          `  ${token}=…\n` +
          `  curl -H "Authorization: Bearer $${token}" -d '{"text":"Hello"}' ${host.url}/v1/sessions/demo/messages\n` +
          `  curl -H "Authorization: Bearer $${token}" ${host.url}/v1/sessions/demo/messages`,
  );

  await new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
  await host.close();
}
