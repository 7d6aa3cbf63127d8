import { CallClaim } from "../drive/claims.ts";
import { owed } from "../session/decide.ts";
import type { Input, Message } from "../session/input.ts";
import { isTyped } from "../session/input.ts";
import type { Outcome } from "../session/outcome.ts";
import { hasSeen } from "../session/seen.ts";
import { callsIn, runningJobs } from "../session/state.ts";
import { readStatuses } from "../storage/live.ts";
import { advance } from "./advance.ts";
import { answerApproval, closeApprovals, makeWayFor } from "./approval.ts";
import { endJob } from "./background.ts";
import { applyChanges, post } from "./changes.ts";
import { commandIn, HELP, statusOf } from "./commands.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { isTooFast, refuseFlood } from "./flood.ts";
import { NOTICES } from "./notices.ts";
import { settle, taint } from "./settle.ts";
import { join, say } from "./turn.ts";

/** Drafts what an input changes, which is nothing if it has been admitted before. */
export async function admit(ctx: StepContext, draft: Draft, input: Input): Promise<void> {
  if (input.kind === "outcome") await admitOutcome(ctx, draft, input.id, input.outcome);
  else if (input.kind === "prepared") admitPrepared(ctx, draft, input);
  else if (!hasSeen(draft.committed, input.id)) await admitMessage(ctx, draft, input);
  await advance(ctx, draft);
}

async function admitOutcome(ctx: StepContext, draft: Draft, callId: string, outcome: Outcome): Promise<void> {
  const job = runningJobs(draft.state).find(({ call }) => call.id === callId);
  if (job !== undefined) return endJob(ctx, draft, job, outcome);
  const call = callsIn(draft.state, "running").find(({ id }) => id === callId);
  if (call === undefined) return;
  if (call.untrusted || outcome.untrusted) taint(draft);
  if (outcome.changes !== undefined) {
    draft.add({ kind: "proposed", callId, changes: { ...outcome.changes, posts: [] } });
    post(ctx, draft, callId, draft.turn.origin, outcome.changes, draft.turn.stopping !== undefined);
  }
  await settle(ctx, draft, callId, outcome);
}

function admitPrepared(ctx: StepContext, draft: Draft, { id, on, tools }: Extract<Input, { kind: "prepared" }>): void {
  const { turn } = draft.state;
  if (turn?.id !== id || !turn.preparing?.on.includes(on)) return;
  draft.add({ kind: "prepared", on });
  for (const { tool, changes } of tools) {
    // A signal or a message takes the tool's words where its own section would not.
    const isUntrusted = ctx.agent.tools.find(({ name }) => name === tool)?.untrusted;
    if (isUntrusted && changes.signals.length + changes.posts.length + changes.scratch.length > 0) taint(draft);
    applyChanges(ctx, draft, tool, changes);
    post(ctx, draft, `${id}_${tool}`, turn.origin, changes);
  }
}

async function admitMessage(ctx: StepContext, draft: Draft, message: Message): Promise<void> {
  if (refuseFlood(ctx, draft, message)) return;
  const command = commandIn(message);
  // A command that is never refused still acts, but a flood of those that do nothing is not answered one by one.
  const isHushed = isTooFast(ctx, draft, message);
  const isHalted = message.chainAtMs !== undefined && message.chainAtMs <= (draft.state.haltedAtMs ?? -1);
  draft.add({ kind: command === undefined && !isHalted ? "received" : "commanded", message });
  switch (command?.name) {
    case undefined:
      return isTyped(message) ? makeWayFor(draft, message) : undefined;
    case "stop":
    case "new":
      return stop(ctx, draft, message, command.name === "new", isHushed);
    case "approve":
    case "deny":
      return answerApproval(ctx, draft, message, command, isHushed);
    case "help":
      return say(ctx, draft, message.replyTo, { text: HELP });
    case "status": {
      const running = owed(draft.state, ctx.ports.clock.now()).calls.map(({ id }) => id);
      const statuses = await readStatuses(ctx.ports, draft.ref, running);
      return say(ctx, draft, message.replyTo, { text: statusOf(draft.ref.session, draft.state, statuses, message) });
    }
  }
}

async function stop(
  ctx: StepContext,
  draft: Draft,
  message: Message,
  clear: boolean,
  isHushed: boolean,
): Promise<void> {
  const { turn, jobs } = draft.state;
  draft.add({ kind: "halted", atMs: message.atMs });
  if (jobs.length > 0) draft.add({ kind: "jobs-stopped" });
  if (turn !== undefined) {
    // What was said before the command is stopped with the turn, and does not start another.
    const stopped = draft.state.waiting.filter(({ run }) => run === undefined);
    tellOthersWaiting(ctx, draft, stopped);
    join(draft, stopped);
    draft.add({ kind: "stopping", cause: clear ? "new" : "stop" });
    closeApprovals(draft, "cancelled", "The person stopped the turn before this call was approved.");
  }
  // The claims are taken before the commit, so by the time anyone can see the command, no call can begin.
  const running = [...callsIn(draft.state, "running"), ...runningJobs(draft.state).map(({ call }) => call)];
  const cancelled = running.map(async ({ id }) => ({
    id,
    claim: await new CallClaim(ctx.ports, draft.ref, id).cancel(),
  }));
  await Promise.allSettled(cancelled);
  for (const { id, claim } of await Promise.all(cancelled)) {
    if (claim.state === "done") await admitOutcome(ctx, draft, id, claim.outcome);
  }
  if (turn !== undefined || (isHushed && jobs.length === 0)) return;
  if (clear) draft.add({ kind: "cleared" });
  say(ctx, draft, message.replyTo, clear ? NOTICES.cleared : jobs.length > 0 ? NOTICES.stopped : NOTICES.nothingToStop);
}

/** The turn's end is told only to its own address, and another would wait for ever. */
function tellOthersWaiting(ctx: StepContext, draft: Draft, waiting: readonly Message[]): void {
  const told = new Set([draft.turn.origin.replyTo?.target]);
  for (const { replyTo } of waiting) {
    if (replyTo === null || told.has(replyTo.target)) continue;
    told.add(replyTo.target);
    say(ctx, draft, replyTo, NOTICES.stopped);
  }
}
