import { BUILT_IN, type Channel } from "../../shared/agent/channel.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import type { Connector, Setup } from "./connector.ts";

const REQUEST_MS = 30_000;

export interface Platform {
  name: string;
  /** Undefined for a channel of the user's own. */
  connector: Connector | undefined;
  setup: Setup & { webhookUrl: string };
}

export async function loadConnector(name: string): Promise<Connector> {
  return ((await import(`./${name}.js`)) as { connector: Connector }).connector;
}

export function setupOf<Url extends string | undefined>(
  agentName: string,
  { options }: Channel,
  given: Pick<Setup, "secrets" | "ask"> & { webhookUrl: Url },
): Setup & { webhookUrl: Url } {
  return {
    ...{ agentName, options, nowMs: Date.now(), ...given },
    // Each request gets its own time, since a question may come between two.
    get signal() {
      return AbortSignal.timeout(REQUEST_MS);
    },
  };
}

/** The channels that have a webhook, for an agent at `url` whose secrets have these values. */
export function platformsOf(agent: Agent, url: string, values: Environment, ask: Setup["ask"]): Promise<Platform[]> {
  const platformOf = async (channel: Channel): Promise<Platform> => {
    const { name, module, secrets: halves } = channel;
    const secrets = Object.fromEntries(
      Object.entries({ ...halves.courier, ...halves.receiver }).map(([key, { secretName }]) => [
        key,
        values[secretName]?.trim() ?? "",
      ]),
    );
    return {
      name,
      connector: module === BUILT_IN + name ? await loadConnector(name) : undefined,
      setup: setupOf(agent.name, channel, { secrets, ask, webhookUrl: `${url.replace(/\/*$/, "")}/webhooks/${name}` }),
    };
  };
  return Promise.all(agent.channels.filter(({ module }) => module !== undefined).map(platformOf));
}
