import type { Tool } from "../../agent/define-tool.ts";
import { backoffMs } from "../../base/time/timers.ts";
import type { Input, Unprepared } from "../../engine/input.ts";
import type { Turn } from "../../engine/state.ts";
import { queueName, workerOf } from "../../storage/queue/calls.ts";
import { PREPARE_WAIT_MS } from "../calls/prepare.ts";
import { applyChanges, post } from "./changes.ts";
import type { StepDeps } from "./deps.ts";
import { NOTICES } from "./notices.ts";
import { taint } from "./settle.ts";
import type { Transaction } from "./transaction.ts";
import { endTurn } from "./turn.ts";

const TRIES_MAX = 4;

/** The tools whose `prepare` the turn asks for: all at first, and then those that it cannot do without. */
export function toPrepare(deps: StepDeps, { prepareTry, unprepared = [] }: Turn, queue?: string): Tool[] {
  return deps.agent.tools.filter(
    ({ name, prepare, prepareRequired }) =>
      prepare !== undefined &&
      (queue === undefined || queueName(workerOf(deps, name)) === queue) &&
      (prepareTry === undefined || (prepareRequired && unprepared.some(({ tool }) => tool === name))),
  );
}

export function startPreparing(deps: StepDeps, tx: Transaction, prepareTry?: number): void {
  const tools = toPrepare(deps, { ...tx.turn, prepareTry });
  const on = [...new Set(tools.map(({ name }) => queueName(workerOf(deps, name))))];
  const untilMs = deps.ports.clock.now() + (prepareTry ? backoffMs(prepareTry - 1) : 0) + PREPARE_WAIT_MS;
  if (on.length > 0) tx.add({ kind: "preparing", untilMs, on, prepareTry });
}

export function admitPrepared(deps: StepDeps, tx: Transaction, input: Extract<Input, { kind: "prepared" }>): void {
  const [{ turn }, { id, on }] = [tx.state, input];
  if (turn?.id !== id || !turn.preparing?.on.includes(on) || turn.prepareTry !== input.prepareTry) return;
  noteFailures(deps, tx, toPrepare(deps, turn, on), input.unprepared ?? []);
  tx.add({ kind: "prepared", on });
  for (const { tool, changes } of input.tools) {
    // A signal or a message takes the tool's words where its own section would not.
    const isUntrusted = deps.agent.tools.find(({ name }) => name === tool)?.untrusted;
    if (isUntrusted && changes.signals.length + changes.posts.length + changes.scratch.length > 0) taint(tx);
    applyChanges(deps, tx, tool, changes);
    post(deps, tx, `${id}_${tool}`, turn.origin, changes);
  }
}

/** Gives up on those that have not answered. False if the turn needs one of them, and so waits again or has ended. */
export function endPreparing(deps: StepDeps, tx: Transaction): boolean {
  if (tx.turn.preparing !== undefined) {
    const late = tx.turn.preparing.on.flatMap((queue) => toPrepare(deps, tx.turn, queue));
    const reason = `it did not answer within ${PREPARE_WAIT_MS / 1000} s`;
    noteFailures(
      deps,
      tx,
      late,
      late.map(({ name }) => ({ tool: name, reason })),
    );
    tx.add({ kind: "prepared" });
  }
  const { unprepared = [], prepareTry = 1 } = tx.turn;
  const needed = unprepared.find(({ tool }) => deps.agent.tools.find(({ name }) => name === tool)?.prepareRequired);
  if (needed === undefined) return true;
  if (prepareTry < TRIES_MAX) startPreparing(deps, tx, prepareTry + 1);
  else endTurn(deps, tx, NOTICES.unprepared(needed));
  return false;
}

/** Of a tool with no section, a failure matters only if the turn needs it. */
function noteFailures(deps: StepDeps, tx: Transaction, asked: readonly Tool[], failures: readonly Unprepared[]): void {
  const { unprepared = [] } = tx.turn;
  const matters = ({ tool }: Unprepared): boolean =>
    deps.agent.tools.some((each) => each.name === tool && (each.prepareRequired || each.promptPosition.length > 0));
  const others = unprepared.filter(({ tool }) => !asked.some(({ name }) => name === tool));
  const tools = [...others, ...failures.filter(matters)];
  if (tools.length > others.length || others.length < unprepared.length) tx.add({ kind: "unprepared", tools });
}
