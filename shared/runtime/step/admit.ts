import { owed } from "../../engine/decide.ts";
import type { Input, Message } from "../../engine/input.ts";
import { isTyped } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { readStatuses } from "../../storage/live.ts";
import { advance } from "./advance.ts";
import { answerApproval, makeWayFor } from "./approval.ts";
import { admitOutcome, askAgain } from "./calls.ts";
import { commandIn, HELP, statusOf } from "./commands.ts";
import type { StepDeps } from "./deps.ts";
import { isTooFast, refuseFlood } from "./flood.ts";
import { admitPrepared } from "./prepare.ts";
import { isHalted, stop } from "./stop.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

/** Drafts what an input changes, which is nothing if it has been admitted before. */
export async function admit(deps: StepDeps, tx: Transaction, input: Input): Promise<void> {
  if (input.kind === "outcome") await admitOutcome(deps, tx, input.id, input.outcome);
  else if (input.kind === "prepared") admitPrepared(deps, tx, input);
  else if (!hasSeen(tx.committed, input.id)) await admitMessage(deps, tx, input);
  await advance(deps, tx);
}

async function admitMessage(deps: StepDeps, tx: Transaction, message: Message): Promise<void> {
  if (refuseFlood(deps, tx, message)) return;
  const command = commandIn(message);
  // A command that is never refused still acts, but a flood of those that do nothing is not answered one by one.
  const isHushed = isTooFast(deps, tx, message);
  tx.add({ kind: command === undefined && !isHalted(tx, message) ? "received" : "commanded", message });
  switch (command?.name) {
    case undefined:
      return isTyped(message) ? makeWayFor(deps, tx, message) : undefined;
    case "stop":
    case "new":
      return stop(deps, tx, message, command.name === "new", isHushed);
    case "approve":
    case "deny":
      return askAgain(deps, tx, answerApproval(deps, tx, message, command, isHushed));
    case "help":
      return say(deps, tx, message.replyTo, { text: HELP });
    case "status": {
      const running = owed(tx.state, deps.ports.clock.now()).calls.map(({ id }) => id);
      const statuses = await readStatuses(deps.ports, tx.ref, running);
      return say(deps, tx, message.replyTo, { text: statusOf(tx.ref.session, tx.state, statuses, message) });
    }
  }
}
