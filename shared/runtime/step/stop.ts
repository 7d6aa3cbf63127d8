import { identityOf } from "../../agent/people.ts";
import type { Message, Origin } from "../../engine/input.ts";
import { callsIn, type Job } from "../../engine/state.ts";
import { CallClaim } from "../../storage/claims.ts";
import { OPERATOR } from "../../storage/stop.ts";
import { closeApprovals, mayEndApprovals } from "./approval.ts";
import { admitOutcome } from "./calls.ts";
import type { StepDeps } from "./deps.ts";
import { NOTICES } from "./notices.ts";
import type { Transaction } from "./transaction.ts";
import { join, say } from "./turn.ts";

/**
 * Handles `/stop` and `/new`. They end the turn, whoever's it is, and all else that is the sender's own. What other
 * people have waiting goes on, and so does a turn whose approval is not the sender's to end.
 */
export async function stop(
  deps: StepDeps,
  tx: Transaction,
  message: Message,
  isNew: boolean,
  isHushed: boolean,
): Promise<void> {
  const isBystander = !mayEndApprovals(deps, tx, message.sender);
  const { ids } = identityOf(deps.agent.people, message.sender.id);
  const isOwn = ({ sender }: Pick<Origin, "sender">): boolean =>
    message.sender.id === OPERATOR.id || ids.includes(sender.id);
  const current = tx.state.turn;
  const isLate = !isNew && current !== undefined && !isOwn(current.origin) && (await beganAfter(deps, tx, message));
  const [turn, clears] = [isBystander || isLate ? undefined : current, isNew && !isBystander];
  // What the turn's tools send would only begin it again.
  const isHalted = (origin: Pick<Origin, "sender">): boolean =>
    isOwn(origin) || origin.sender.id === turn?.origin.sender.id;

  const people = [...tx.committed.senders].filter((id) => id !== OPERATOR.id && !id.startsWith("heartbeat:"));
  const isEveryone = !isLate && people.every((id) => isHalted({ sender: { id } }));
  const senderIds = isEveryone ? undefined : [...new Set([...ids, ...(turn ? [turn.origin.sender.id] : [])])];
  tx.add({ kind: "halted", atMs: message.atMs, senderIds });

  // A new conversation has no place for anyone's results.
  const jobs = tx.state.jobs.filter((job) => clears || job.turnId === turn?.id || isOwn(job.surroundings.origin));
  const callIds = jobs.length === tx.state.jobs.length ? undefined : jobs.map(({ call }) => call.id);
  if (jobs.length > 0) tx.add({ kind: "jobs-stopped", callIds });

  const waiting = tx.state.waiting.filter((each) => !each.run && (each.from ? isHalted(each) : isOwn(each)));
  if (turn === undefined) {
    for (const { id } of waiting) tx.add({ kind: "withdrawn", messageId: id });
  } else {
    // What was said before the command is stopped with the turn, and does not start another.
    tellOtherAddresses(deps, tx, waiting);
    join(tx, waiting);
    tx.add({ kind: "stopping", cause: clears ? "new" : "stop" });
    closeApprovals(tx, "cancelled", "The person stopped the turn before this call was approved.");
  }
  await cancel(deps, tx, turn === undefined ? [] : callsIn(tx.state, "running"), jobs);

  if (turn !== undefined || (isHushed && jobs.length === 0)) return;
  if (clears) tx.add({ kind: "cleared" });
  const nothing = isLate ? NOTICES.othersTurn : NOTICES.nothingToStop;
  const done = clears ? NOTICES.cleared : jobs.length > 0 ? NOTICES.stopped : nothing;
  say(deps, tx, message.replyTo, isBystander ? NOTICES.notYourTurn : done);
}

/** Whether the turn's message was still waiting when the command was sent, as when that is sent twice. */
async function beganAfter(
  { logs }: StepDeps,
  { ref, turn, committed }: Transaction,
  { atMs }: Message,
): Promise<boolean> {
  if (turn.steps > 0 || turn.seq === undefined || committed.atMs <= atMs) return false;
  const { done, value: first } = await logs.records(ref, turn.seq - 1).next();
  return !done && first.atMs > atMs;
}

/** The claims are taken before the commit, so by the time anyone can see the command, no call can begin. */
async function cancel(deps: StepDeps, tx: Transaction, calls: { id: string }[], jobs: readonly Job[]): Promise<void> {
  const running = [...calls, ...jobs.flatMap(({ call, outcome }) => (outcome === undefined ? call : []))];
  const cancelled = running.map(async ({ id }) => ({
    id,
    claim: await new CallClaim(deps.ports, tx.ref, id).cancel(),
  }));
  await Promise.allSettled(cancelled);
  for (const { id, claim } of await Promise.all(cancelled)) {
    if (claim.state === "done") await admitOutcome(deps, tx, id, claim.outcome);
  }
}

/** The turn's end is told only to its own address, and another would wait for ever. */
function tellOtherAddresses(deps: StepDeps, tx: Transaction, waiting: readonly Message[]): void {
  const told = new Set([tx.turn.origin.replyTo?.target]);
  for (const { replyTo } of waiting) {
    if (replyTo === null || told.has(replyTo.target)) continue;
    told.add(replyTo.target);
    say(deps, tx, replyTo, NOTICES.stopped);
  }
}

/** Whether a tool's message follows from something that its sender began before they were stopped here. */
export function isHalted(tx: Transaction, { sender, chainAtMs }: Message): boolean {
  const { halts = [], haltedAtMs = -1 } = tx.state;
  const own = halts.find(({ senderId }) => senderId === sender.id);
  if (chainAtMs === undefined || chainAtMs > (own?.atMs ?? haltedAtMs)) return false;
  if (own !== undefined || tx.committed.senders.has(sender.id)) return true;
  // They had not been here when everyone was stopped. From now on they have, so that needs saying.
  tx.add({ kind: "halted", atMs: -1, senderIds: [sender.id] });
  return false;
}
