import type { Tool } from "../../agent/define-tool.ts";
import { backoffMs } from "../../base/time/timers.ts";
import type { Input, Unprepared } from "../../engine/input.ts";
import type { Turn } from "../../engine/state.ts";
import { queueName, workerOf } from "../../storage/queue/calls.ts";
import { PREPARE_WAIT_MS } from "../calls/prepare.ts";
import { applyChanges, post } from "./changes.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { taint } from "./settle.ts";
import { endTurn } from "./turn.ts";

const TRIES_MAX = 4;

/** The tools whose `prepare` the turn asks for: all at first, and then those that it cannot do without. */
export function toPrepare(ctx: StepContext, { prepareTry, unprepared = [] }: Turn, queue?: string): Tool[] {
  return ctx.agent.tools.filter(
    ({ name, prepare, prepareRequired }) =>
      prepare !== undefined &&
      (queue === undefined || queueName(workerOf(ctx, name)) === queue) &&
      (prepareTry === undefined || (prepareRequired && unprepared.some(({ tool }) => tool === name))),
  );
}

export function startPreparing(ctx: StepContext, draft: Draft, prepareTry?: number): void {
  const tools = toPrepare(ctx, { ...draft.turn, prepareTry });
  const on = [...new Set(tools.map(({ name }) => queueName(workerOf(ctx, name))))];
  const untilMs = ctx.ports.clock.now() + (prepareTry ? backoffMs(prepareTry - 1) : 0) + PREPARE_WAIT_MS;
  if (on.length > 0) draft.add({ kind: "preparing", untilMs, on, prepareTry });
}

export function admitPrepared(ctx: StepContext, draft: Draft, input: Extract<Input, { kind: "prepared" }>): void {
  const [{ turn }, { id, on }] = [draft.state, input];
  if (turn?.id !== id || !turn.preparing?.on.includes(on) || turn.prepareTry !== input.prepareTry) return;
  noteFailures(ctx, draft, toPrepare(ctx, turn, on), input.unprepared ?? []);
  draft.add({ kind: "prepared", on });
  for (const { tool, changes } of input.tools) {
    // A signal or a message takes the tool's words where its own section would not.
    const isUntrusted = ctx.agent.tools.find(({ name }) => name === tool)?.untrusted;
    if (isUntrusted && changes.signals.length + changes.posts.length + changes.scratch.length > 0) taint(draft);
    applyChanges(ctx, draft, tool, changes);
    post(ctx, draft, `${id}_${tool}`, turn.origin, changes);
  }
}

/** Gives up on those that have not answered. False if the turn needs one of them, and so waits again or has ended. */
export function endPreparing(ctx: StepContext, draft: Draft): boolean {
  if (draft.turn.preparing !== undefined) {
    const late = draft.turn.preparing.on.flatMap((queue) => toPrepare(ctx, draft.turn, queue));
    const reason = `it did not answer within ${PREPARE_WAIT_MS / 1000} s`;
    noteFailures(
      ctx,
      draft,
      late,
      late.map(({ name }) => ({ tool: name, reason })),
    );
    draft.add({ kind: "prepared" });
  }
  const { unprepared = [], prepareTry = 1 } = draft.turn;
  const needed = unprepared.find(({ tool }) => ctx.agent.tools.find(({ name }) => name === tool)?.prepareRequired);
  if (needed === undefined) return true;
  if (prepareTry < TRIES_MAX) startPreparing(ctx, draft, prepareTry + 1);
  else endTurn(ctx, draft, NOTICES.unprepared(needed));
  return false;
}

/** Of a tool with no section, a failure matters only if the turn needs it. */
function noteFailures(ctx: StepContext, draft: Draft, asked: readonly Tool[], failures: readonly Unprepared[]): void {
  const { unprepared = [] } = draft.turn;
  const matters = ({ tool }: Unprepared): boolean =>
    ctx.agent.tools.some((each) => each.name === tool && (each.prepareRequired || each.promptPosition.length > 0));
  const others = unprepared.filter(({ tool }) => !asked.some(({ name }) => name === tool));
  const tools = [...others, ...failures.filter(matters)];
  if (tools.length > others.length || others.length < unprepared.length) draft.add({ kind: "unprepared", tools });
}
