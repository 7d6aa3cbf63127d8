import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import { addToEnvFile } from "../../infra/project/env-file.ts";
import { loadProject } from "../../infra/project/load-agent.ts";
import { BUILT_IN, type Channel } from "../../shared/agent/channel.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { conceal } from "../../shared/base/text/conceal.ts";
import { render } from "../../shared/base/text/render.ts";
import { type Questions, questions } from "../questions.ts";
import { answer, tell } from "../terminal.ts";
import type { Connector, Setup } from "./connector.ts";
import { loadConnector, setupOf } from "./platforms.ts";

export interface ConnectOptions {
  agent: string;
  url?: string;
  stage?: string;
}

export async function connect(name: string, options: ConnectOptions): Promise<void> {
  const connector = await loadConnector(name);
  const { agent, file } = await loadProject(options.agent, { runsTools: false });
  const channel = agent.channels.find(({ module }) => module === BUILT_IN + name);
  if (channel === undefined) {
    throw new WakeloopError(
      "E_NO_CHANNEL",
      `The agent has no ${name} channel. Import it from "wakeloop/channels", and add this to "channels":\n  ${connector.example}`,
    );
  }

  const { url, values } =
    options.stage === undefined
      ? { url: options.url, values: process.env }
      : await (await import("./stage.ts")).readStage(agent, channel, { agent: options.agent, stage: options.stage });
  const webhookUrl = url === undefined ? undefined : webhookUrlOf(url, name);
  const asking = questions();
  try {
    if (connector.prepare) answer(connector.prepare({ agentName: agent.name, webhookUrl }));
    const { secrets, added } = await gatherSecrets(channel, connector, values, asking);
    const setup = setupOf(agent.name, channel, { webhookUrl, secrets, ask: asking.ask });
    answer(
      await connector
        .check(setup)
        .catch(failure(setup, "The check failed", "Correct that, and try again. Nothing was saved.")),
    );

    const envFile = join(dirname(file), ".env");
    if (added.size > 0) addToEnvFile(envFile, added);
    if (added.size > 0) tell(`Saved ${[...added.keys()].join(", ")} in ${envFile}. Keep that file out of git.`);
    if (webhookUrl === undefined)
      return tell(
        '"wakeloop deploy" sets up the webhook. For any other public address, repeat this command with --url.',
      );

    const next = "Check that the agent is running at that address with these secrets, and try again.";
    answer(
      await connector
        .register(Object.assign(setup, { webhookUrl }))
        .catch(failure(setup, "The webhook was not registered", next)),
    );
    tell('Now write to the agent. If it does not know you, it answers with the id to add to "people".');
  } finally {
    asking.close();
  }
}

function webhookUrlOf(given: string, name: string): string {
  const url = URL.canParse(given.trim()) ? new URL(given.trim()) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol))
    throw new WakeloopError("E_USAGE", "--url takes the agent's public address, such as https://example.com.");
  return `${url.origin}${url.pathname.replace(/(\/webhooks\/\w+)?\/*$/, "")}/webhooks/${name}`;
}

/** `secrets` is by option, and `added` holds the variables that were not set. */
async function gatherSecrets(
  channel: Channel,
  connector: Connector,
  values: Environment,
  { ask }: Questions,
): Promise<{ secrets: Record<string, string>; added: Map<string, string> }> {
  const [secrets, added]: [Record<string, string>, Map<string, string>] = [{}, new Map()];
  for (const [option, { secretName }] of Object.entries({ ...channel.secrets.courier, ...channel.secrets.receiver })) {
    const [known, where] = [values[secretName]?.trim() || added.get(secretName), connector.secrets[option]];
    const question = { isSecret: true, otherwise: `Run it again and answer, or set ${secretName}.` };
    secrets[option] =
      known ??
      (where === undefined ? randomBytes(24).toString("hex") : await ask(`${where} (${secretName}):`, question));
    if (known === undefined) added.set(secretName, secrets[option]);
  }
  return { secrets, added };
}

function failure({ secrets }: Setup, what: string, next: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof WakeloopError) throw error;
    const reason = conceal(render(error), secrets);
    throw new WakeloopError("E_CONNECT", `${what}: ${reason.replace(/\.$/, "")}. ${next}`);
  };
}
