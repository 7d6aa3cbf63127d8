import { OPERATOR } from "../agent/people.ts";
import { firstOwner } from "../agent/schedules/audience.ts";
import { messageOf } from "../base/errors.ts";
import { HANDOFF } from "../base/hidden.ts";
import { abridge, count } from "../base/text/cut.ts";
import { asCode } from "./alerts.ts";
import { closeApprovals } from "./approvals.ts";
import { toolOf } from "./config.ts";
import { fenced, newCode, send, whoIs } from "./errands.ts";
import { type ErrandOf, imagesOf, isTyped, type Message, type Peer, textOf } from "./input.ts";
import { NOTICES, type Notice } from "./notices.ts";
import { inlineOutput, type Outcome } from "./outcome.ts";
import type { CallRequest, Takeover } from "./record.ts";
import { entriesOf, knownMessages } from "./state.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

// While a session is taken over, no turn starts. The person's messages and the staff's answers wait side by side, and
// go into the history together when it is released. `desk.ts` has the staff's end.

const HOUR_MS = 60 * 60 * 1000;
/** Staff who have said nothing for so long have forgotten to release it. */
const SILENCE_MS = 24 * HOUR_MS;
const RECAP = { messages: 6, tokens: 200 };
const RELAY_TOKENS_MAX = 4000;

const HANDED_BACK = "[A human colleague answered in my place up to here, and has handed the conversation back.]";
const NOBODY_CAME = "[I asked for a human colleague, and none came. The person has been told.]";

/** The outcome of the call to `handoff`. */
export function handOff(tx: Transaction, call: CallRequest, reason: string): Outcome {
  const { timeoutSeconds = 0 } = toolOf(tx.config, call.tool)?.[HANDOFF] ?? {};
  const desk = deskOf(tx);
  if (tx.state.delegator !== undefined || desk?.session === tx.facts.session)
    return { status: "error", problem: "Nobody can be called from this conversation. Answer as well as you can." };
  if (tx.state.takeover === undefined) {
    const why = `needs a person, in ${asCode(tx.facts.session)}. The reason:\n${fenced(abridge(reason, RECAP.tokens))}`;
    say(
      tx,
      begin(tx, desk, { hasCome: false, untilMs: tx.nowMs + timeoutSeconds * 1000 }, why).replyTo,
      NOTICES.humanCalled,
    );
  }
  return { status: "ok", results: inlineOutput(["A colleague has been called, and the person has been told."]) };
}

/** Where the agent's `handoff` has its staff, if it has any. */
function deskOf(tx: Transaction): Peer | undefined {
  const handoff = tx.config.allTools.find((tool) => tool[HANDOFF])?.[HANDOFF];
  const to = handoff && (handoff.to ?? firstOwner(tx));
  try {
    return to === undefined ? undefined : tx.peerNamed(to);
  } catch (error) {
    tx.warn(`No staff are told of a takeover. ${messageOf(error)}`);
    return undefined;
  }
}

function begin(
  tx: Transaction,
  desk: Peer | undefined,
  terms: Pick<Takeover, "hasCome" | "untilMs">,
  why: string,
): Takeover {
  const { turn, address } = tx.state;
  const last = knownMessages(tx.state).findLast(isTyped);
  const { sender, replyTo } = turn?.origin ?? last ?? { sender: OPERATOR, replyTo: address };
  const takeover = { code: newCode(tx), desk, sender, replyTo, ...terms };
  tx.add({ kind: "taken-over", takeover });
  if (turn !== undefined && turn.stopping === undefined) tx.add({ kind: "stopping", cause: "takeover" });
  closeApprovals(tx, "cancelled", "A human colleague took over before this call was approved.");
  if (desk === undefined) return takeover;

  const { code } = takeover;
  const how =
    `What you write here goes to them. Where several cases are open, reply to this message or begin with #${code}. ` +
    `Hand it back with /release #${code}.`;
  const text = [`Case #${code}. ${whoIs(sender).replace(/^an /, "An ")} ${why}`, ...recapOf(tx), how].join("\n\n");
  send(tx, desk, { kind: "case", code }, { sender, text });
  return takeover;
}

function recapOf({ state, config }: Transaction): string[] {
  // The history has the model's own words, and not what `beforeReply` or `output` made of them.
  const isAsSent = config.hooks.beforeReply === undefined && config.output === undefined;
  const lines = [
    ...entriesOf(state).flatMap((entry) => {
      if (entry.role === "user") return linesOf(entry.message);
      return entry.role === "assistant" && entry.text && isAsSent ? `Assistant: ${entry.text}` : [];
    }),
    ...state.waiting.filter(isTyped).flatMap(linesOf),
  ];
  const latest = lines.slice(-RECAP.messages).map((line) => abridge(line, RECAP.tokens));
  return latest.length === 0 ? [] : [`The latest messages:\n${fenced(latest.join("\n"))}`];
}

function linesOf(message: Message): string[] {
  const who = isTyped(message) ? "Person" : message.errand?.kind === "reply" && "Colleague";
  return who ? [`${who}: ${wordsIn(message)}`] : [];
}

function wordsIn(message: Message): string {
  const { length } = imagesOf(message);
  return [textOf(message), length > 0 && `[${count(length, "image")}, not shown here]`].filter(Boolean).join("\n");
}

/** Shows the staff what the person has written or edited. */
export function relay(tx: Transaction, message: Message, how: "wrote" | "edited a message" = "wrote"): void {
  const { desk, code = "" } = tx.state.takeover ?? {};
  if (desk === undefined || !isTyped(message)) return;
  const text = `#${code} ${whoIs(message.sender)} ${how}:\n${fenced(abridge(wordsIn(message), RELAY_TOKENS_MAX))}`;
  send(tx, desk, { kind: "relay", code }, { sender: message.sender, text });
}

/** What the operator or the staff do. The operator's have no code, and are for whichever takeover there is. */
export function admitFromStaff(
  tx: Transaction,
  message: Message,
  errand: ErrandOf<"takeover" | "reply" | "release" | "unreachable">,
): void {
  const [code, { takeover }] = ["code" in errand ? errand.code : undefined, tx.state];
  const isOver = code !== undefined && code !== takeover?.code;
  // Nor does it bring back a session that has been deleted.
  if (isOver && (errand.kind !== "reply" || tx.committed.seq === 0)) return;
  tx.add({ kind: errand.kind === "reply" && !isOver ? "received" : "commanded", message });
  if (isOver) {
    const text = `Case #${code} was over by then, so your answer was not passed on.`;
    send(tx, { session: message.from ?? "" }, { kind: "close", code }, { sender: OPERATOR, text });
  } else if (errand.kind === "release") {
    release(tx, `is handed back by ${whoIs(message.sender)}`, takeover?.hasCome ? undefined : NOTICES.nobodyCame, true);
  } else if (errand.kind === "unreachable") {
    if (!takeover?.hasCome) release(tx, "", NOTICES.nobodyCame);
  } else {
    stepIn(tx);
    if (errand.kind === "reply") tell(tx, { text: textOf(message) });
  }
}

/** Somebody has come, whether or not they were called. */
function stepIn(tx: Transaction): void {
  const { takeover } = tx.state;
  // By the hour, so that not every answer sets a timer.
  const terms = { hasCome: true, untilMs: Math.ceil((tx.nowMs + SILENCE_MS) / HOUR_MS) * HOUR_MS };
  if (takeover === undefined) {
    const desk = deskOf(tx);
    const why = `is being helped by the operator, in ${asCode(tx.facts.session)}.`;
    begin(tx, desk?.session === tx.facts.session ? undefined : desk, terms, why);
  } else if (!takeover.hasCome || takeover.untilMs !== terms.untilMs) {
    tx.add({ kind: "taken-over", takeover: { ...takeover, ...terms } });
  }
}

function tell(tx: Transaction, words: Notice): void {
  const { waiting, takeover } = tx.state;
  say(tx, (waiting.findLast(isTyped) ?? takeover)?.replyTo ?? null, words);
}

/**
 * Ends the takeover, and tells the staff that the case `fate`. What the person has written since the staff last
 * answered is left for the model, unless `isSettled`.
 */
export function release(tx: Transaction, fate: string, notice?: Notice, isSettled = false): void {
  const { takeover, waiting } = tx.state;
  if (takeover === undefined) return;
  const { desk, code, hasCome } = takeover;
  if (notice !== undefined) tell(tx, notice);
  if (desk !== undefined && fate !== "")
    send(tx, desk, { kind: "close", code }, { sender: OPERATOR, text: `Case #${code} ${fate}.` });
  const talk = waiting.filter((message) => isTyped(message) || message.errand?.kind === "reply");
  const answered = talk.findLastIndex(({ errand }) => errand !== undefined) + 1;
  const heard = isSettled && answered > 0 ? talk : talk.slice(0, answered);
  tx.add({
    kind: "released",
    messageIds: heard.map(({ id }) => id),
    remark: hasCome ? HANDED_BACK : NOBODY_CAME,
  });
}

/** On a wake. True if the takeover has lapsed. */
export function timeOutTakeover(tx: Transaction): boolean {
  const { takeover } = tx.state;
  if (takeover === undefined || takeover.untilMs > tx.nowMs) return false;
  if (takeover.hasCome) release(tx, "is handed back, since nobody has answered it for a day");
  else release(tx, "is over: nobody came in time, and the person has been told", NOTICES.nobodyCame);
  return true;
}
