import type { Agent } from "../../agent/define-agent.ts";
import type { Tool } from "../../agent/define-tool.ts";
import type { ToolReturn } from "../../agent/tool-return.ts";
import { parksOf, SCRIPTED } from "../../base/hidden.ts";
import type { Delivery, Ports, Telemetry } from "../../base/ports.ts";
import { conceal } from "../../base/text/conceal.ts";
import { abridge, count } from "../../base/text/cut.ts";
import { firstOf, retry, withDeadline, withInterval } from "../../base/time/timers.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { budgetOf } from "../../engine/prompt/budget.ts";
import type { CallContext } from "../../engine/record.ts";
import { type CallClaim, CUT_SHORT, type Held, type Saved } from "../../storage/claims.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { writeStatus } from "../../storage/live.ts";
import { hideFor } from "../../storage/queue/consume.ts";
import { HINT_MS, sendToInbox } from "../../storage/queue/send.ts";
import { loadHooks } from "../hooks/load.ts";
import type { HookScope } from "../hooks/run-hook.ts";
import { CursorSaver } from "./cursor-saver.ts";
import { drain, type Ending, GRACE_MS } from "./drain.ts";
import { OUTPUT_BYTES_MAX, OUTPUT_VALUES_MAX, Output } from "./output.ts";
import { toolRuntime } from "./runtime.ts";
import { valuesOf } from "./yielded.ts";

export interface Worker {
  /** Set on the user's own machine, and not in the tool function. */
  name?: string;
  agent: Agent;
  ports: Ports;
  telemetry?: Telemetry;
}

/** A call that is ready to run, and whose claim this worker holds. */
export interface Job {
  ref: SessionRef;
  id: string;
  /** The path of its `callbackUrl`. */
  callback: string;
  tool: Tool;
  input: unknown;
  secrets: Record<string, string>;
  surroundings: CallContext;
  claim: CallClaim;
  held: Held;
  delivery: Delivery;
}

/** A claim outlasts its tool's timeout by this, which is the time to wind down and store the output. */
export const CLAIM_MARGIN_MS = GRACE_MS + 3000;
const WATCH_MS = 1000;
const SLACK_MS = 120_000;
const TYPING_MS = 60_000;
const RESUME_HOURS_MAX = 12;

/** Runs a call until it ends, or until its time is up and it can go on from a cursor. */
export function attempt(worker: Worker, job: Job): Promise<Outcome | { resumeFrom: Saved }> {
  return withDeadline(worker.ports.clock, job.held.deadlineMs - CLAIM_MARGIN_MS, (timeout) =>
    run(worker, job, timeout),
  );
}

async function run({ agent, ports }: Worker, job: Job, timeout: AbortSignal): Promise<Outcome | { resumeFrom: Saved }> {
  const { tool, held, claim } = job;
  const budget = budgetOf(job.surroundings.windowTokens);
  const stop = new AbortController();
  const signal = firstOf(timeout, stop.signal);
  // Another version of the tool may mean something else by its cursors.
  const resume = held.saved?.version === tool.version ? held.saved : undefined;
  const startedAtMs = resume?.startedAtMs ?? ports.clock.now();
  const output = new Output(ports, job.ref, budget.closingTokens, job.secrets, resume?.output);
  const runtime = toolRuntime(tool, { ...job, agent, storage: ports, signal, resume });
  const saver = new CursorSaver((saved) => claim.save(held.worker, saved));

  let parks: Outcome["parks"];
  const keep = async (part: ToolReturn, returned: boolean): Promise<boolean> => {
    const wait = parksOf(part.origin);
    if (wait !== undefined) {
      if (wait.on === "calls") parks = { ...wait, script: runtime.scriptStart };
      else parks = wait.on === "event" ? { ...wait, sinceMs: startedAtMs } : wait;
      return true;
    }
    if (!(await output.add(part, returned))) return false;
    const { cursor } = part;
    // What a tool yields once it is aborted may itself be cut short, so it is no place to resume from.
    if (cursor === undefined || !tool.idempotent || returned || signal.aborted) return true;
    // A call that gets no further than before would be resumed for hours.
    if (cursor === resume?.cursor) return true;
    const [stored, changes] = [output.mark(), runtime.changes()];
    await saver.mark(async () => ({ cursor, version: tool.version, startedAtMs, changes, output: await stored() }));
    return true;
  };
  const values = valuesOf(tool, job.input, runtime.ctx);
  // Our own tools give only what has passed a hook already, or the agent's own words.
  const afterTool =
    agent.hooks.afterTool && agent.tools.includes(tool)
      ? new (await loadHooks()).AfterTool(hookScope({ agent, ports }, job.ref, job.surroundings), tool.name, job.input)
      : undefined;
  // The queue's own timeout is that of the agent's slowest tool, which a quick one's crash is not to wait out.
  const firstLookMs = job.delivery.deadlineMs - held.deadlineMs > SLACK_MS ? 0 : WATCH_MS;
  const ending = await withInterval(ports.clock, firstLookMs, watcher(ports, job, output, saver, stop), () =>
    drain(afterTool?.screen(values) ?? values, keep, signal, ports.clock),
  );

  const isTooLong = ports.clock.now() - startedAtMs > RESUME_HOURS_MAX * 3_600_000;
  if (ending === "aborted" && !stop.signal.aborted && saver.latest !== undefined && !isTooLong) {
    return { resumeFrom: await saver.latest() };
  }
  const { status, problem, limit } = explain(ending, tool, {
    isStopped: stop.signal.aborted,
    isTooLong,
    hasBegun: output.hasBegun,
  });
  const { results, chunks, closing, pictures, files, marked } = await retry(
    ports.clock,
    job.delivery.deadlineMs,
    output.mark(),
  );
  return {
    status,
    problem: problem && abridge(conceal(problem, job.secrets), budget.quoteTokens),
    limit: limit ?? runtime.limit(),
    ...runtime.doubts(),
    marked: job.surroundings.custody && marked,
    personal: tool.personal || undefined,
    parks: status === "ok" ? parks : undefined,
    hooked: afterTool?.verdict,
    results,
    chunks,
    closing,
    pictures,
    files: tool[SCRIPTED] ? files?.map((file) => ({ ...file, isDraft: true })) : files,
    changes: status === "ok" ? runtime.changes() : undefined,
  };
}

export function hookScope({ agent, ports }: Worker, { session }: SessionRef, { origin }: CallContext): HookScope {
  return { agent, ports, secretKind: "tool", session, origin };
}

/** While a tool runs: shows its progress, saves its cursor, and stops it when a step asks or the claim has passed on. */
function watcher(
  ports: Ports,
  job: Job,
  output: Output,
  saver: CursorSaver,
  stop: AbortController,
): () => Promise<number> {
  let [shown, isFirst]: [string | undefined, boolean] = [undefined, true];
  const hint = hinter(ports, job);
  return async () => {
    // If this worker dies, the message is then back when the claim expires, and not a function timeout later.
    if (isFirst) await hideFor(job.delivery, job.held.deadlineMs - ports.clock.now());
    isFirst = false;
    await saver.save();
    try {
      const claim = await job.claim.read();
      if (claim?.state !== "held" || claim.worker !== job.held.worker || claim.cancel) stop.abort();
      const { status } = output;
      if (status !== undefined && status !== shown) await writeStatus(ports, job.ref, job.id, status);
      shown = status;
      await hint(status);
    } catch {
      // The next tick tries again, and the outcome does not depend on this one.
    }
    return WATCH_MS;
  };
}

/** Asks `step` to show the call in its chat: as typing at first, and later only when it reports something new. */
function hinter(ports: Ports, { ref, tool, surroundings }: Job): (status: string | undefined) => Promise<void> {
  const startMs = ports.clock.now();
  let [hinted, nextAtMs]: [string | undefined, number] = [undefined, 0];
  return async (status) => {
    const nowMs = ports.clock.now();
    if (surroundings.origin.replyTo === null || surroundings.origin.run || tool.background || nowMs < nextAtMs) return;
    if (status === hinted && nowMs > startMs + TYPING_MS) return;
    [hinted, nextAtMs] = [status, nowMs + HINT_MS];
    await sendToInbox(ports, ref.agent, { kind: "progress", session: ref.session });
  };
}

function explain(
  ending: Ending,
  { name, timeoutSeconds }: Tool,
  { isStopped, isTooLong, hasBegun }: { isStopped: boolean; isTooLong: boolean; hasBegun: boolean },
): Pick<Outcome, "status" | "problem" | "limit"> {
  const missing = "Whatever would have followed is missing.";
  if (ending === "too-much") {
    const size = `${OUTPUT_BYTES_MAX / 1024 / 1024} MB or ${count(OUTPUT_VALUES_MAX, "value")}`;
    const limit = `${name} was stopped at the limit for one call, ${size}. ${missing} Ask for less at once.`;
    return { status: "error", problem: limit, limit };
  }
  if (ending !== "aborted") return ending;
  if (isStopped) return CUT_SHORT;
  const problem = isTooLong
    ? `${name} was stopped at the limit for one call, ${RESUME_HOURS_MAX} hours. ${missing}`
    : `${name} timed out after ${timeoutSeconds} s. It may have done some or all of its work.`;
  const next = isTooLong ? "Ask for less at once." : "Ask for less at once, or raise its timeoutSeconds.";
  return { status: "timeout", problem, limit: hasBegun ? `${problem} ${next}` : undefined };
}
