import { setMaxListeners } from "node:events";
import { pathOf } from "../../agent/subagents.ts";
import { firstOf, withDeadline, withInterval } from "../../base/time/timers.ts";
import { isStop } from "../../engine/commands.ts";
import type { EffectOf, ModelAnswer } from "../../engine/effects.ts";
import { textOf } from "../../engine/input.ts";
import { failure, type ModelFailure, type ModelReply, type Prompt } from "../../engine/model.ts";
import { hasSeen } from "../../engine/seen.ts";
import { type Turn, turnOf } from "../../engine/state.ts";
import { fromItem } from "../../storage/items.ts";
import { FIRST_SK, hash, stopKey } from "../../storage/keys.ts";
import type { Snapshot } from "../../storage/log.ts";
import { InboxMessage } from "../../storage/queue/messages.ts";
import type { StepDeps } from "./deps.ts";
import { overtakes } from "./incoming.ts";
import { whileShowing } from "./live.ts";

// A `/stop` waits in the queue behind the step that it is meant to end. So its sender leaves a copy in the table, and
// a step that finds one gives its request up. The command itself is still admitted in its turn, by the next step.
// So it is with an edit of one of the turn's messages, and with a forward that follows its comment.
// After those, the model is asked again.

const LOOK_MS = 1000;
/** A command that has not arrived by then may be among the dead letters, and must not end every later request. */
const PATIENCE_MS = 15_000;

const BROKEN_OFF: ModelFailure = { ...failure("busy", "a /stop or a later message ended it"), wasStarted: true };

/** Makes the requests, and meanwhile shows the work and looks for a `/stop`. */
export function callModel(
  { state, role, prompts, deadlineMs }: EffectOf<"callModel">,
  deps: StepDeps,
  at: Snapshot,
): Promise<ModelAnswer[]> {
  const [{ agent, ports, model }, { origin, isPlain = false }] = [deps, turnOf(state)];
  const options = {
    role,
    path: pathOf(at.ref.session),
    isPlain,
    cacheKey: hash(agent.name, at.ref.session),
    personKey: hash(agent.name, origin.sender.id),
  };
  // An edit changes nothing in a batch or a summary.
  const asking = prompts[0]?.purpose === "ask" ? state.turn : undefined;
  const stop = new AbortController();
  setMaxListeners(prompts.length, stop.signal);
  // It does not throw, since that would throw away a paid answer.
  const look = async (): Promise<number> => {
    if (!stop.signal.aborted && (await isOvertaken(deps, at, asking).catch(() => false))) stop.abort("stopped");
    return LOOK_MS;
  };
  const request = async (prompt: Prompt, onText?: (text: string) => void): Promise<ModelAnswer> => {
    const [atMs, isAsk] = [ports.clock.now(), prompt.purpose === "ask"];
    const result = await withDeadline(ports.clock, deadlineMs, (late) =>
      untilStopped(stop.signal, late, (signal) =>
        model(prompt, { ...options, signal, onText: isAsk ? onText : undefined }),
      ),
    );
    const ms = ports.clock.now() - atMs;
    if (isAsk) await look();
    // Notes and summaries start nothing, so those that are paid for are kept.
    return { result, atMs, ms, isStopped: stop.signal.aborted && (isAsk || result.kind === "failure") };
  };
  return withInterval(ports.clock, LOOK_MS, look, () =>
    whileShowing(deps, at, state, (onText) => Promise.all(prompts.map((prompt) => request(prompt, onText)))),
  );
}

function untilStopped(
  stop: AbortSignal,
  late: AbortSignal,
  ask: (signal: AbortSignal) => Promise<ModelReply | ModelFailure>,
): Promise<ModelReply | ModelFailure> {
  const signal = firstOf(late, stop);
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => stop.aborted && resolve(BROKEN_OFF));
    ask(signal).then(resolve, reject);
  });
}

async function isOvertaken(deps: StepDeps, { ref, state }: Snapshot, asking: Turn | undefined): Promise<boolean> {
  const { ports } = deps;
  for await (const item of ports.table.query({ ...stopKey(ref, ""), sk: FIRST_SK })) {
    if (item.marks !== undefined) continue;
    const queued = await fromItem(ports, item, InboxMessage);
    const sent = queued.kind === "incoming" ? { ...queued, id: queued.incoming.id } : "input" in queued && queued.input;
    if (!sent || !("atMs" in sent) || hasSeen(state, sent.id)) continue;
    const isMeant = sent.kind === "message" ? isStop(textOf(sent)) : await overtakes(deps, state, asking, sent);
    if (!isMeant || sent.atMs < ports.clock.now() - PATIENCE_MS) await ports.table.delete(item);
    if (isMeant) return true;
  }
  return false;
}
