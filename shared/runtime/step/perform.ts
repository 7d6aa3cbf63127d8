import { messageOf } from "../../base/errors.ts";
import { retry } from "../../base/time/timers.ts";
import type { Effect, EffectOf, ResultOf } from "../../engine/effects.ts";
import { endOf } from "../../engine/ids.ts";
import { isMoreComing } from "../../storage/arrivals.ts";
import { CallClaim, CLAIM_KEEP_MS, UNKNOWN } from "../../storage/claims.ts";
import { readStatuses } from "../../storage/live.ts";
import type { Snapshot } from "../../storage/log.ts";
import { PagedWriter, readPaged } from "../../storage/paged-output.ts";
import { holdIfPaused } from "../../storage/pause.ts";
import { sendCall } from "../../storage/queue/calls.ts";
import { sendWake } from "../../storage/queue/send.ts";
import { sendExpiry, sendTimeout, sendTimer } from "../../storage/queue/timers.ts";
import { recordRun } from "../../storage/runs.ts";
import { accountsOf, addSpend, spentToday, spentToward } from "../../storage/spend.ts";
import { sendAndInterrupt } from "../../storage/stop.ts";
import { loadHooks } from "../hooks/load.ts";
import { isCancelled } from "../schedules/cancelled.ts";
import { loadWaits } from "../waits/load.ts";
import { callModel } from "./call-model.ts";
import { clientFor, sendPart } from "./channel-client.ts";
import { checkCalls, checkOutput, defuseLinks } from "./checks.ts";
import { hookScope, type StepDeps } from "./deps.ts";
import { clearPreview } from "./live.ts";
import { enqueuePrepare, invokePrepare } from "./prepare.ts";

type Performers = {
  [Kind in Effect["kind"]]: (effect: EffectOf<Kind>, deps: StepDeps, at: Snapshot) => Promise<ResultOf<Kind>>;
};

/** Does what the engine asks. `at` is the session as of its last record. */
export function perform<Kind extends Effect["kind"]>(
  deps: StepDeps,
  at: Snapshot,
  effect: EffectOf<Kind> & { kind: Kind },
): Promise<ResultOf<Kind>> {
  return PERFORMERS[effect.kind as Kind](effect, deps, at);
}

const PERFORMERS: Performers = {
  async checkBrakes({ counters, burstFromMs }, { agent, ports }, { ref, state }) {
    const [isHeld, isMore, ...spent] = await Promise.all([
      holdIfPaused(ports, agent, ref),
      burstFromMs !== undefined && isMoreComing(ports, ref, state, burstFromMs),
      ...counters.map(({ limit, account }) => spentToward(ports, agent, limit, account)),
    ]);
    return { isHeld, isMoreComing: isMore, spent };
  },
  async countTurn({ chain }, { agent, ports }) {
    await addSpend(ports, agent, 1, `chain/${chain}`);
    return spentToday(ports, agent.name, `chain/${chain}`);
  },
  callModel,
  chargeUsage({ tokens, senderId, deadlineMs }, { agent, ports }) {
    const add = (account: string | undefined): Promise<void> =>
      retry(ports.clock, deadlineMs, () => addSpend(ports, agent, tokens, account)).catch((error: unknown) =>
        ports.warn(`${tokens} tokens could not be added to the day's count. ${messageOf(error)}`),
      );
    return Promise.all(accountsOf(agent, senderId).map(add));
  },

  checkCalls,
  checkOutput,
  onMessage: async ({ kind, origin, given }, deps, { ref }) =>
    (await loadHooks()).runHook(hookScope(deps, ref, origin), kind, given),
  beforeReply: async ({ kind, origin, given }, deps, { ref }) =>
    (await loadHooks()).runHook(hookScope(deps, ref, origin), kind, given),
  async cancelCall({ callId }, { ports }, { ref }) {
    const claim = await new CallClaim(ports, ref, callId).cancel();
    return claim.state === "done" ? claim.outcome : undefined;
  },
  async checkClaim({ callId, silentMs }, { ports }, { ref }) {
    const claim = new CallClaim(ports, ref, callId);
    // After so long a silence, a call may have run and its claim have expired.
    if (silentMs > CLAIM_KEEP_MS) await claim.giveUp(UNKNOWN, 0);
    return claim.isLive(await claim.read());
  },
  readProgress: ({ callIds }, { ports }, { ref }) => readStatuses(ports, ref, callIds),
  loadOutput: ({ output, from, to }, { ports }) => readPaged(ports.blobs, output, from, to),
  async storeOutput({ callId, text }, { ports }, { ref }) {
    const writer = new PagedWriter(ports, ref);
    await writer.add({ text }, 0);
    const chunks = await writer.mark()();
    await new CallClaim(ports, ref, callId).record({ status: "ok", chunks });
    return chunks;
  },
  keepOutput: ({ callId }, { ports }, { ref }) => new CallClaim(ports, ref, callId).keep(),

  checkReminder: ({ run }, { agent, ports }) => isCancelled(ports, agent.name, run),
  async readRecordTime({ seq }, { logs }, { ref }) {
    const { done, value } = await logs.records(ref, seq - 1).next();
    return done ? undefined : value.atMs;
  },

  defuseLinks,
  async sendReply(effect, deps, { ref }) {
    const [{ reply, to }, client] = [effect, clientFor(deps, effect.reply.to.channel)];
    if (client === undefined)
      return { kind: "refused", reason: `The agent no longer has a ${reply.to.channel} channel.` };
    if (reply.files === undefined) return sendPart(client, to, reply, reply.partsSent);
    return (await import("./send-files.ts")).sendWithFiles(deps, ref, client, effect);
  },
  clearPreview: ({ to }, deps, at) => clearPreview(deps, at, to),
  sendMessage: ({ session, post }, { agent, ports }) =>
    sendAndInterrupt(ports, agent.name, { kind: "input", session, input: post }),
  recordRun: ({ report }, { agent, ports }) => recordRun(ports, agent.name, report),

  enqueueCall: ({ call, context }, deps, { ref }) => sendCall(deps, ref, call, context),
  enqueuePrepare,
  invokePrepare,
  enqueueWake: (_, { ports }, { ref }) => sendWake(ports, ref),
  setTimer: ({ atMs, isExpiry }, { ports }, { ref }) => (isExpiry ? sendExpiry : sendTimer)(ports, ref, atMs),
  setTimeout: ({ atMs }, { ports }, { ref }) => sendTimeout(ports, ref, atMs),
  listen: async (...given) => (await loadWaits()).listen(...given),
  endWait: ({ callId, outcome }, { ports }, { ref }) => new CallClaim(ports, ref, endOf(callId)).record(outcome),
  warn: async ({ text, quoted }, { ports }) => ports.warn(text, { quoted }),
};
