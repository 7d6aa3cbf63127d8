import { resolve } from "node:path";
import { writeHostFile } from "../infra/local/data-folder.ts";
import { startHost } from "../infra/local/host.ts";
import { pollTelegram } from "../infra/local/telegram-poll.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { BUILT_IN } from "../shared/channels/channel.ts";
import { WakeloopError } from "../shared/errors.ts";
import { announceModel } from "./hosting.ts";
import { answer, tell } from "./terminal.ts";

export interface DevOptions {
  agent: string;
  data: string;
  port: number;
  poll?: boolean;
  workers?: boolean;
}

export async function dev(options: DevOptions): Promise<void> {
  const { agent, file, channels, sourceDigest } = await loadProject(options.agent);
  const polled = options.poll ? agent.channels.find(({ module }) => module === `${BUILT_IN}telegram`) : undefined;
  if (options.poll && polled === undefined) {
    throw new WakeloopError(
      "E_NO_CHANNEL",
      '--poll is for Telegram, and the agent has no such channel. Run "wakeloop connect telegram".',
    );
  }
  const host = await startHost({
    agent,
    channels,
    dataDir: options.data,
    port: options.port,
    hasWorkers: options.workers,
    env: process.env,
    warn: tell,
  });
  const joinable = { ...host.door, model: host.model, sourceDigest };
  await writeHostFile(options.data, { agentFile: file, cloudEnv: host.cloudEnv, dev: joinable });

  announceModel(host.model);
  answer(`${agent.name} is ready at ${host.url}, with its data in ${resolve(options.data)}.`);
  const token = agent.channels.find(({ name }) => name === "http")?.secrets.receiver.token?.secretName;
  tell(
    token === undefined
      ? 'It has no http channel. Talk to it with "wakeloop chat" in another terminal.'
      : `Talk to it with "wakeloop chat" in another terminal. Or give that shell the same ${token}, and use HTTP:\n` +
          `  ${token}=…\n` +
          `  curl -H "Authorization: Bearer $${token}" -d '{"text":"Hello"}' ${host.url}/v1/sessions/demo/messages\n` +
          `  curl -H "Authorization: Bearer $${token}" ${host.url}/v1/sessions/demo/messages`,
  );

  for (const name of Object.keys(channels.receivers)) {
    tell(
      name === polled?.name ? "Polling Telegram for updates." : `The ${name} webhook is ${host.url}/webhooks/${name}.`,
    );
  }

  const stopping = new AbortController();
  const polling =
    polled && pollTelegram(polled, { env: process.env, hostUrl: host.url ?? "", warn: tell }, stopping.signal);
  await new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
  stopping.abort();
  await polling;
  await host.close();
}
