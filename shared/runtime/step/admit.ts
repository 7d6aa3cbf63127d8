import { owed } from "../../engine/decide.ts";
import type { Input, Message } from "../../engine/input.ts";
import { isTyped } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { readStatuses } from "../../storage/live.ts";
import { advance } from "./advance.ts";
import { answerApproval, makeWayFor } from "./approval.ts";
import { admitOutcome, askAgain } from "./calls.ts";
import { commandIn, HELP, statusOf } from "./commands.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { isTooFast, refuseFlood } from "./flood.ts";
import { admitPrepared } from "./prepare.ts";
import { isHalted, stop } from "./stop.ts";
import { say } from "./turn.ts";

/** Drafts what an input changes, which is nothing if it has been admitted before. */
export async function admit(ctx: StepContext, draft: Draft, input: Input): Promise<void> {
  if (input.kind === "outcome") await admitOutcome(ctx, draft, input.id, input.outcome);
  else if (input.kind === "prepared") admitPrepared(ctx, draft, input);
  else if (!hasSeen(draft.committed, input.id)) await admitMessage(ctx, draft, input);
  await advance(ctx, draft);
}

async function admitMessage(ctx: StepContext, draft: Draft, message: Message): Promise<void> {
  if (refuseFlood(ctx, draft, message)) return;
  const command = commandIn(message);
  // A command that is never refused still acts, but a flood of those that do nothing is not answered one by one.
  const isHushed = isTooFast(ctx, draft, message);
  draft.add({ kind: command === undefined && !isHalted(draft, message) ? "received" : "commanded", message });
  switch (command?.name) {
    case undefined:
      return isTyped(message) ? makeWayFor(ctx, draft, message) : undefined;
    case "stop":
    case "new":
      return stop(ctx, draft, message, command.name === "new", isHushed);
    case "approve":
    case "deny":
      return askAgain(ctx, draft, answerApproval(ctx, draft, message, command, isHushed));
    case "help":
      return say(ctx, draft, message.replyTo, { text: HELP });
    case "status": {
      const running = owed(draft.state, ctx.ports.clock.now()).calls.map(({ id }) => id);
      const statuses = await readStatuses(ctx.ports, draft.ref, running);
      return say(ctx, draft, message.replyTo, { text: statusOf(draft.ref.session, draft.state, statuses, message) });
    }
  }
}
