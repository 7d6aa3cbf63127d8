import { randomUUID } from "node:crypto";
import type { SQSEvent } from "aws-lambda";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { connect } from "../../shared/aws/connect.ts";
import { lazy } from "../../shared/base/async.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { standingSchedules } from "../../shared/runtime/schedules/deployed-schedules.ts";
import { PresignedBucket } from "../memory/presigned.ts";
import { Cleanup } from "./cleanup.ts";
import { type Cloud, startCloud } from "./cloud.ts";
import { openDataFolder, removeHostFile } from "./data-folder.ts";
import { serveDemoModel } from "./demo/server.ts";
import { planOf, type Site, type Version } from "./deployment.ts";
import { deploySchedules, startFiring } from "./firing.ts";
import { serveFunctionUrl } from "./function-url.ts";
import type { Server } from "./loopback.ts";
import { startMapping } from "./mapping.ts";
import { servePresigned } from "./presigned.ts";
import { expireClaims } from "./recover.ts";
import { Swappable } from "./swappable.ts";

export interface HostOptions extends Version {
  dataDir: string;
  warn(text: string): void;
  /** Where the agent's own channels are served. Without it they are not, their secrets are not needed, and no heartbeat fires. */
  port?: number;
  /** Leaves the tools that have `runOn` to `wakeloop worker`. */
  hasWorkers?: boolean;
}

/** An `http` channel of the host's own, by which commands talk to any agent. */
export interface Door {
  url: string;
  token: string;
}

export interface Host {
  url: string | undefined;
  door: Door;
  /** The one that is served now. */
  readonly agent: Version["agent"];
  /** How the SDK reaches its table and queues. */
  readonly cloudEnv: Environment;
  /** The model's id and address, or undefined for the demo model. */
  readonly model: string | undefined;
  /** Swaps the functions as a deploy does: running invocations end on the old ones. If it throws, those stay. */
  reload(version: Version): Promise<void>;
  /** Resolves once the queues have had nothing to deliver for a moment. It waits for no timer. */
  settle(): Promise<void>;
  /** Waits up to `patienceMs` for running invocations. Any that are cut short resume on the next start. */
  close(patienceMs?: number): Promise<void>;
}

/** Far longer than a queued message takes to reach its function. */
const QUIET_MS = 500;

/** Runs the real handlers on this machine, with all their state in one folder. */
export async function startHost(options: HostOptions): Promise<Host> {
  const cleanup = new Cleanup();
  try {
    return await start(options, cleanup);
  } catch (error) {
    await cleanup.run();
    throw error;
  }
}

async function start(options: HostOptions, cleanup: Cleanup): Promise<Host> {
  const { port, warn, hasWorkers = false } = options;
  let { agent } = options;
  const folder = await openDataFolder(options.dataDir);
  cleanup.add(() => removeHostFile(folder.path).finally(() => folder.level.close()));

  const urlOf = async (starting: Promise<Server>): Promise<string> => {
    const server = await starting;
    cleanup.add(() => server.close());
    return server.url;
  };
  const demoUrl = lazy(() => urlOf(serveDemoModel()));
  const bucket = new PresignedBucket(systemClock);
  const site: Site = { servesChannels: port !== undefined, hasWorkers, doorToken: randomUUID(), demoUrl, bucket, warn };
  const plan = await planOf(options, site);
  const cloud = await startCloud({ agentName: agent.name, folder, ...plan.resources }, cleanup);
  const isListed = (origin: string): boolean =>
    agent.channels.some(({ name, options }) => name === "http" && [options.cors].flat().includes(origin));
  // The functions must know their address, so the servers come first, and a request that is early waits.
  const serveWebhook = (name: "door" | "webhook", at: number): Promise<string> =>
    urlOf(
      serveFunctionUrl(
        at,
        async (...call) => (await deployed()).current[name](...call),
        name === "webhook" ? isListed : undefined,
        async (...call) => servePresigned(bucket, (await deployed()).current.blobs, ...call),
      ),
    );
  const urls = serveWebhook("door", 0).then(
    async (door) => [door, port === undefined ? undefined : await serveWebhook("webhook", port)] as const,
  );
  const deployed = lazy(async () => new Swappable(await plan.deploy(await withUrl(cloud.env, options))));
  const withUrl = async (env: Cloud["env"], version: Version): Promise<Cloud["env"]> => {
    const [door, own] = await urls;
    return { ...env, WAKELOOP_URL: version.env.WAKELOOP_URL || (own ?? door) };
  };
  const [live, [doorUrl, url]] = await Promise.all([deployed(), urls]);
  const { runtime } = live.current;
  cloud.serveFunctions((_name, event) => live.run(({ tool }) => tool(event as SQSEvent)));
  await expireClaims(connect(runtime), agent.name, cloud.abandonedWork);
  await deploySchedules(cloud.schedules, standingSchedules(agent));

  // Nothing is taken from a queue until nothing more can fail.
  const { queues } = plan.resources.settings;
  const mappings = [
    startMapping(runtime, cloud.env.WAKELOOP_INBOX_URL, queues.inbox, (...call) => live.current.step(...call)),
    startMapping(runtime, cloud.env.WAKELOOP_WORK_URL, queues.work, (...call) => live.run(({ tool }) => tool(...call))),
  ];
  const firing = startFiring(
    runtime,
    cloud.schedules,
    (event) => live.run(({ heartbeat }) => heartbeat(event)),
    port !== undefined,
  );
  return {
    url,
    door: { url: doorUrl, token: site.doorToken },
    get agent() {
      return agent;
    },
    get cloudEnv() {
      return live.current.cloudEnv;
    },
    get model() {
      return live.current.model;
    },
    async reload(version) {
      if (version.agent.name !== agent.name) {
        throw new WakeloopError(
          "E_RESTART",
          `The agent "${agent.name}" is now "${version.agent.name}", and a new name starts with no sessions. Change it back, or restart.`,
        );
      }
      const next = await planOf(version, site);
      const schedules = standingSchedules(version.agent);
      live.swap(await next.deploy(await withUrl(await cloud.update(next.resources), version)));
      agent = version.agent;
      await deploySchedules(cloud.schedules, schedules);
    },
    async settle() {
      while (mappings.some((mapping) => Date.now() - mapping.lastBusyAtMs() < QUIET_MS))
        await systemClock.sleep(QUIET_MS / 5);
    },
    async close(patienceMs = 2000) {
      const stopped = new AbortController();
      void Promise.all([...mappings, firing].map((each) => each.stop())).then(() => stopped.abort());
      await systemClock.sleep(patienceMs, stopped.signal);
      await cleanup.run();
    },
  };
}
