import { resolve } from "node:path";
import { writeHostFile } from "../infra/local/data-folder.ts";
import { type Host, startHost } from "../infra/local/host.ts";
import { pollTelegram } from "../infra/local/telegram-poll.ts";
import type { Project } from "../infra/project/load-agent.ts";
import { Reloader } from "../infra/project/reloader.ts";
import { BUILT_IN, type Channel } from "../shared/agent/channel.ts";
import { connect } from "../shared/aws/connect.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { serveConsoleAgain } from "./console/door.ts";
import type { Subject } from "./console/operations.ts";
import { announceModel } from "./hosting.ts";
import { answer, tell } from "./terminal.ts";
import { triggerDirections } from "./trigger-directions.ts";

export interface DevOptions {
  agent: string;
  data: string;
  port: number;
  poll?: boolean;
  workers?: boolean;
}

export async function dev(options: DevOptions): Promise<void> {
  const reloader = new Reloader(options.agent);
  let project = await reloader.load(async (loaded) => loaded);
  let polled = polledChannel(project, options);
  const { data: dataDir, port, workers: hasWorkers } = options;
  const host = await startHost({ ...project, env: process.env, dataDir, port, hasWorkers, warn: tell });
  // On a port of its own, so that a tunnel to the agent's does not lead to it.
  let subject: Subject | undefined;
  const consoleServer = await serveConsoleAgain(dataDir, () => {
    subject ??= { ...subjectOf(host, dataDir), asWritten: async () => project.agent };
    return subject;
  });

  let [loads, problem]: [number, string | undefined] = [1, undefined];
  const publish = (): Promise<void> => {
    const { file, sourceDigest } = project;
    const joinable = { ...host.door, model: host.model, sourceDigest, loads, stamps: reloader.stamps, problem };
    return writeHostFile(dataDir, { agentFile: file, cloudEnv: host.cloudEnv, dev: joinable });
  };
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  process.once("SIGINT", stop).once("SIGTERM", stop);
  await publish();
  announceModel(host.model);
  answer(`${project.agent.name} is ready at ${host.url}, with its data in ${resolve(dataDir)}.`);
  tell(`The console is at ${consoleServer.address}`);
  let directions = directionsTo(host, project, polled);
  for (const line of directions) tell(line);
  let stopPolling = startPolling(host, polled);

  async function swap(next: Project): Promise<void> {
    const [nextPolled, oldModel] = [polledChannel(next, options), host.model];
    await host.reload({ ...next, env: process.env });
    [project, polled, loads, subject] = [next, nextPolled, loads + 1, undefined];
    await stopPolling();
    stopPolling = startPolling(host, polled);
    if (host.model !== oldModel) announceModel(host.model);
    const known = directions;
    directions = directionsTo(host, project, polled);
    for (const line of directions) if (!known.includes(line)) tell(line);
  }

  async function report(failure?: { error: unknown }): Promise<void> {
    problem = failure && messageOf(failure.error);
    await publish();
    if (problem === undefined) tell(`Reloaded ${project.agent.name}.`);
    else tell(`${problem}\nNot reloaded: the last version that loaded is still served.`);
  }

  try {
    await reloader.watch(swap, report, stopping.signal);
  } finally {
    await stopPolling();
    await consoleServer.close();
    await host.close();
  }
}

function subjectOf({ agent, model, cloudEnv: env }: Host, data: string): Subject {
  const isDemo = model === undefined;
  return { agent, ports: connect({ env, warn: tell }), env, data, isRunning: true, isDemo };
}

function polledChannel({ agent }: Project, { poll }: DevOptions): Channel | undefined {
  if (!poll) return undefined;
  const channel = agent.channels.find(({ module }) => module === `${BUILT_IN}telegram`);
  if (channel !== undefined) return channel;
  throw new WakeloopError(
    "E_NO_CHANNEL",
    '--poll is for Telegram, and the agent has no such channel. Run "wakeloop connect telegram".',
  );
}

/** Returns how to stop. */
function startPolling({ url = "" }: Host, channel: Channel | undefined): () => Promise<void> {
  const stopping = new AbortController();
  const polling = channel && pollTelegram(channel, { env: process.env, hostUrl: url, warn: tell }, stopping.signal);
  return async () => {
    stopping.abort();
    await polling;
  };
}

function directionsTo({ url }: Host, { agent, channels }: Project, polled: Channel | undefined): string[] {
  const http = agent.channels.find(({ name }) => name === "http");
  const token = http?.secrets.receiver.token?.secretName;
  return [
    token === undefined
      ? `${http ? `End users reach it at ${url}/v1, each with a JWT.` : "It has no http channel."} Talk to it with "wakeloop chat" in another terminal.`
      : `Talk to it with "wakeloop chat" in another terminal. Or give that shell the same ${token}, and use HTTP:\n` +
        `  ${token}=…\n` +
        `  curl -H "Authorization: Bearer $${token}" -d '{"text":"Hello"}' ${url}/v1/sessions/demo/messages\n` +
        `  curl -H "Authorization: Bearer $${token}" ${url}/v1/sessions/demo/messages`,
    ...Object.keys(channels.receivers).map((name) =>
      name === polled?.name ? "Polling Telegram for updates." : `The ${name} webhook is ${url}/webhooks/${name}.`,
    ),
    ...triggerDirections(agent, url ?? "", (words) => `wakeloop ${words}`),
  ];
}
