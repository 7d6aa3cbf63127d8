import type { Agent } from "../agent/define-agent.ts";
import { sum } from "../base/text/tokens.ts";
import { admit, type StepInput } from "./admit.ts";
import { expireApprovals } from "./approvals.ts";
import { armAll, armNew } from "./arm.ts";
import { ask, nextPrompts } from "./ask.ts";
import { isOver, reportJob } from "./background.ts";
import { mergeRound } from "./changes.ts";
import { configure, isConfigured } from "./configure.ts";
import { deliver } from "./deliver.ts";
import { sendFilesEarly } from "./files.ts";
import { isTriggered, isTyped, type Message } from "./input.ts";
import { charge, chargeCarried, checkBrakes, endAtLimit } from "./limits.ts";
import { STOP_NOTICES } from "./notices.ts";
import { makeRoom, timeOutWaits } from "./park.ts";
import { endPreparing, prepareAtOnce, startPreparing } from "./prepare.ts";
import { promptTokens, type TokenBudget } from "./prompt/budget.ts";
import { choose } from "./prompt/models.ts";
import { planRound, read, unread } from "./read.ts";
import { rewind } from "./rewind.ts";
import { continueScripts } from "./scripts.ts";
import { type CallIn, callsIn, isWatched, messagesOf, type Session, type Turn } from "./state.ts";
import { nextBatch } from "./storms.ts";
import { reportToParent } from "./subagents.ts";
import { timeOutTakeover } from "./takeover.ts";
import { type Deciding, type Facts, Transaction } from "./transaction.ts";
import { endTurn, join, STOPPED, startTurn, yieldTurn } from "./turn.ts";
import { hasWait, isForModel, roundWaits, waitsAt, waitsOf } from "./waits.ts";

/** After this long without a record, a busy session may be waiting for a message that is among the dead letters. */
const SUSPICIOUS_MS = 5 * 60_000;

/** All that one step does: admit the input, ask the model if that is due, commit, send replies, and arm what is left. */
export function* decide(session: Session, input: StepInput, agent: Agent, facts: Facts): Deciding {
  const tx = new Transaction(session, agent, facts);
  yield* admit(tx, input);
  const isNew = tx.hasEvents;
  // A trigger's event waits for the next wake, so that all those queued behind it share its turn.
  if (isNew && !(input.kind === "message" && isTriggered(input))) yield* endAndStartTurns(tx);
  const opening = openingOf(tx, input);
  if (opening !== undefined) {
    yield* tx.commit();
    yield* prepareAtOnce(tx);
  } else if (!isNew && facts.isRedelivery && (input.kind === "message" || input.kind === "duplicate")) {
    yield* recoverOpening(tx);
  }
  const mayGoOn = opening !== undefined || input.kind === "outcome" || input.kind === "prepared";
  const isModelsTurn = input.kind === "wake" || (mayGoOn && isOnlyModelLeft(tx, opening));
  const asked = isModelsTurn && facts.mayAsk ? yield* askIfDue(tx, opening?.atMs) : undefined;
  yield* tx.commit();

  // Only after a fresh input can the step trust that what it found waiting has been armed.
  const isFresh = isNew && (!isModelsTurn || asked === "burst") && tx.nowMs - session.atMs <= SUSPICIOUS_MS;
  yield* deliver(tx);
  if (isFresh) yield* armNew(tx);
  else yield* armAll(tx, asked === "paused");
}

/**
 * The person's message that opens the turn, if this step is the one to store it and then ask. Any other message leaves
 * the request to a wake, which is queued behind all that has come by then.
 */
function openingOf({ state: { turn }, loaded, facts }: Transaction, input: StepInput): Message | undefined {
  const first = openerOf(turn);
  const isNow = input.kind === "message" && input.id === first?.id && turn?.id !== loaded.turn?.id;
  return isNow && facts.mayAsk && !facts.isRedelivery ? first : undefined;
}

/** Undefined once the model has made a move. A recording's step has made its round of requests. */
function openerOf(turn: Turn | undefined): Message | undefined {
  const [first] = turn?.steps === 0 ? messagesOf(turn) : [];
  return first && isTyped(first) && !first.transcription ? first : undefined;
}

/** The step that stored a message may have died in its request, and with it what `prepare` gave. The queues take over. */
function* recoverOpening(tx: Transaction): Deciding {
  if (openerOf(tx.state.turn) === undefined) return;
  const { preparing, prepareTry, attempts, retry, isHeld, origin } = tx.turn;
  if (preparing !== undefined) startPreparing(tx, prepareTry);
  if (attempts > 0 || retry !== undefined || isHeld) return;
  const lostTokens = yield* countLostRound(tx, undefined, []);
  tx.add({ kind: "attempted" });
  yield* tx.commit();
  yield* charge(tx, lostTokens, origin.sender.id);
}

/** Whether the turn of this input waits only for the model, and nothing else would be kept waiting by a request. */
function isOnlyModelLeft({ state, loaded, nowMs }: Transaction, opening: Message | undefined): boolean {
  const isSameTurn = opening !== undefined || state.turn?.id === loaded.turn?.id;
  return isSameTurn && state.posts.length + state.unsent.length === 0 && waitsAt(state, nowMs).some(isForModel);
}

/** Makes one round of model requests, if the turn waits for nothing else. Otherwise it may say what held that back. */
function* askIfDue(tx: Transaction, burstFromMs: number | undefined): Deciding<"burst" | "paused" | undefined> {
  const ended = [expireApprovals(tx), yield* timeOutWaits(tx), timeOutTakeover(tx)];
  if (ended.includes(true) || hasWait(waitsOf(tx.state), "storm")) yield* endAndStartTurns(tx);
  if (!waitsAt(tx.state, tx.nowMs).some(isForModel)) return undefined;
  const { isHeld, isMoreComing, budgets } = yield* checkBrakes(tx, burstFromMs);
  // So a burst becomes one request, and a `/stop` in it lands first.
  if (isMoreComing) return "burst";
  if (isHeld !== (tx.turn.isHeld ?? false)) tx.add({ kind: "held", isHeld });
  if (isHeld) return "paused";
  // A stream reads the log, and would otherwise show a call as running until the model has answered.
  if (isWatched(tx.state)) yield* tx.commit();
  if ((isConfigured(tx) || configure(tx)) && endPreparing(tx)) yield* makeRound(tx, budgets);
  yield* endAndStartTurns(tx);
  return undefined;
}

/**
 * If a request is what kills the process, only a record written beforehand can count it. A round of reading may be
 * many large requests, so it always gets one. An ask saves that write, and takes a redelivery for a lost request.
 */
function* makeRound(tx: Transaction, before: TokenBudget[]): Deciding {
  const { attempts, origin } = tx.turn;
  const [reading] = callsIn(tx.state, "reading");
  const cutOffs = reading === undefined ? Number(tx.facts.isRedelivery) * (attempts + 1) : attempts;
  const lostTokens = cutOffs > 0 ? yield* countLostRound(tx, reading, before) : 0;
  const budgets = before.map((budget) => ({ ...budget, left: budget.left - lostTokens }));

  const isEnded = yield* endAtLimit(tx, budgets, cutOffs, reading && unread(reading));
  if (isEnded) yield* endAndStartTurns(tx);
  if (cutOffs > 0 || (reading !== undefined && !isEnded)) {
    if (!isEnded) tx.add({ kind: "attempted" });
    yield* tx.commit();
    // After the commit, so that a step which keeps failing does not charge its guess each time.
    yield* charge(tx, lostTokens, origin.sender.id);
  }
  if (isEnded) return;
  if (reading === undefined) yield* ask(tx);
  else yield* read(tx, reading, budgets);
}

/** Nobody will report the usage of requests whose step died, so their prompts are counted. It returns that count. */
function* countLostRound(
  tx: Transaction,
  reading: CallIn<"reading"> | undefined,
  budgets: TokenBudget[],
): Deciding<number> {
  const purpose = reading === undefined ? "ask" : "read";
  const { role, calibration } = choose(tx.config, tx.state, purpose);
  const prompts = reading
    ? (yield* planRound(tx, reading, budgets)).reads.map(({ prompt }) => prompt)
    : nextPrompts(tx);
  const inputTokens = Math.ceil(sum(prompts, promptTokens) * calibration.density);
  tx.add({ kind: "spent", purpose, role, usage: { inputTokens, outputTokens: 0 }, isEstimate: true });
  return inputTokens;
}

/** What follows from any change: a round that is over, a stopped turn that can end, a turn that can begin. */
function* endAndStartTurns(tx: Transaction): Deciding {
  continueScripts(tx);
  makeRoom(tx);
  sendFilesEarly(tx);
  if (roundWaits(tx.state).length === 0) {
    mergeRound(tx);
    const stopping = tx.state.turn?.stopping;
    if (stopping === "takeover") yieldTurn(tx);
    else if (stopping !== undefined) endTurn(tx, STOP_NOTICES[stopping], STOPPED);
    if (stopping === "new") tx.add({ kind: "cleared" });
  }
  yield* chargeCarried(tx);
  if (tx.state.takeover === undefined) yield* startTurns(tx);
  reportToParent(tx);
}

function* startTurns(tx: Transaction): Deciding {
  for (const job of tx.state.jobs) {
    if (tx.state.turn === undefined && isOver(tx.state, job)) yield* reportJob(tx, job);
  }
  for (const message of tx.state.waiting) {
    if (tx.state.turn !== undefined) return;
    const isCancelled = message.run && (yield* tx.perform({ kind: "checkReminder", run: message.run }));
    if (isCancelled) tx.add({ kind: "withdrawn", messageId: message.id });
    else startAnswering(tx, message);
  }
  const batch = tx.state.turn === undefined ? nextBatch(tx) : undefined;
  if (batch !== undefined) startAnswering(tx, batch);
}

function startAnswering(tx: Transaction, message: Message): void {
  const { sender, from, replyTo, inGroup, hops, chain, run } = message;
  rewind(tx, message);
  startTurn(
    tx,
    {
      sender,
      // A tool's message is answered where the session last was, if it has been anywhere.
      replyTo: (from && tx.state.address) || replyTo,
      inGroup,
      hops,
      // A reminder begins a chain of its own, since there is a limit to how many there can be.
      chain: from ? chain : undefined,
      run,
    },
    message,
  );
  join(tx, [message]);
  if (configure(tx)) startPreparing(tx);
}
