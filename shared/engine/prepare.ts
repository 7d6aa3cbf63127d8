import { PREPARE_MS, type Tool } from "../agent/define-tool.ts";
import { backoffMs } from "../base/time/timers.ts";
import { callContextOf } from "./call-context.ts";
import { applyChanges, post } from "./changes.ts";
import { toolOf } from "./config.ts";
import type { EffectOf } from "./effects.ts";
import type { Prepared, Unprepared } from "./input.ts";
import { NOTICES } from "./notices.ts";
import { expose } from "./provenance/trust.ts";
import { taint } from "./settle.ts";
import type { Turn } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { endTurn } from "./turn.ts";

/** The tool function's, among the names that `queueOf` gives. */
export const WORK_QUEUE = "work";

const TRIES_MAX = 4;
/** How long a turn waits for all the tools, queues included. */
const PREPARE_WAIT_MS = PREPARE_MS + 3000;

/** The tools whose `prepare` the turn asks for: all at first, and then those that it cannot do without. */
function toPrepare(tx: Transaction, { prepareTry, unprepared = [] }: Turn, queue?: string): Tool[] {
  return tx.config.tools.filter(
    ({ name, prepare, prepareRequired }) =>
      prepare !== undefined &&
      (queue === undefined || tx.facts.queueOf(name) === queue) &&
      (prepareTry === undefined || (prepareRequired && unprepared.some(({ tool }) => tool === name))),
  );
}

export function startPreparing(tx: Transaction, prepareTry?: number): void {
  const tools = toPrepare(tx, { ...tx.turn, prepareTry });
  const on = [...new Set(tools.map(({ name }) => tx.facts.queueOf(name)))];
  const untilMs = tx.nowMs + (prepareTry ? backoffMs(prepareTry - 1) : 0) + PREPARE_WAIT_MS;
  if (on.length > 0) tx.add({ kind: "preparing", untilMs, on, prepareTry });
}

/** A later try is delayed by its backoff. */
export function prepareOn(tx: Transaction, queue: string, untilMs: number): EffectOf<"enqueuePrepare"> {
  const { id: turnId, prepareTry } = tx.turn;
  const tools = toPrepare(tx, tx.turn, queue).map(({ name }) => ({
    name,
    surroundings: callContextOf(tx, { id: "", tool: name }),
  }));
  const delaySeconds = prepareTry && Math.max(0, Math.ceil((untilMs - PREPARE_WAIT_MS - tx.nowMs) / 1000));
  return { kind: "enqueuePrepare", request: { turnId, untilMs, prepareTry, tools }, delaySeconds };
}

/** What needs only the tool function is waited for in this step. Anything else, and what fails here, goes by the queues. */
export function* prepareAtOnce(tx: Transaction): Deciding {
  const { preparing } = tx.turn;
  if (preparing === undefined || preparing.on.some((queue) => queue !== WORK_QUEUE)) return;
  const { request } = prepareOn(tx, WORK_QUEUE, preparing.untilMs);
  const prepared = yield* tx.perform({ kind: "invokePrepare", request });
  // The failure may have used up the time that the queue needs.
  if (prepared === undefined) startPreparing(tx);
  else admitPrepared(tx, prepared);
}

export function admitPrepared(tx: Transaction, input: Prepared): void {
  const [{ turn }, { id, on }] = [tx.state, input];
  if (turn?.id !== id || !turn.preparing?.on.includes(on) || turn.prepareTry !== input.prepareTry) return;
  noteFailures(tx, toPrepare(tx, turn, on), input.unprepared ?? []);
  tx.add({ kind: "prepared", on });
  if (input.isDoubtful) expose(tx);
  for (const { tool, changes } of input.tools) {
    // A signal or a message takes the tool's words where its own section would not.
    const isUntrusted = toolOf(tx.config, tool)?.untrusted;
    if (isUntrusted && changes.signals.length + changes.posts.length + changes.scratch.length > 0) taint(tx);
    applyChanges(tx, tool, changes);
    post(tx, `${id}_${tool}`, turn.origin, changes);
  }
}

/** Gives up on those that have not answered. False if the turn needs one of them, and so waits again or has ended. */
export function endPreparing(tx: Transaction): boolean {
  if (tx.turn.preparing !== undefined) {
    const late = tx.turn.preparing.on.flatMap((queue) => toPrepare(tx, tx.turn, queue));
    const reason = `it did not answer within ${PREPARE_WAIT_MS / 1000} s`;
    noteFailures(
      tx,
      late,
      late.map(({ name }) => ({ tool: name, reason })),
    );
    tx.add({ kind: "prepared" });
  }
  const { unprepared = [], prepareTry = 1 } = tx.turn;
  const needed = unprepared.find(({ tool }) => toolOf(tx.config, tool)?.prepareRequired);
  if (needed === undefined) return true;
  if (prepareTry < TRIES_MAX) startPreparing(tx, prepareTry + 1);
  else endTurn(tx, NOTICES.unprepared(needed));
  return false;
}

/** Of a tool with no section, a failure matters only if the turn needs it. */
function noteFailures(tx: Transaction, asked: readonly Tool[], failures: readonly Unprepared[]): void {
  const { unprepared = [] } = tx.turn;
  const matters = ({ tool }: Unprepared): boolean =>
    tx.config.tools.some((each) => each.name === tool && (each.prepareRequired || each.promptPosition.length > 0));
  const others = unprepared.filter(({ tool }) => !asked.some(({ name }) => name === tool));
  const tools = [...others, ...failures.filter(matters)];
  if (tools.length > others.length || others.length < unprepared.length) tx.add({ kind: "unprepared", tools });
}
