import { commandIn } from "./commands.ts";
import { objectionTo } from "./flood.ts";
import { isTyped, type Message, type Part } from "./input.ts";
import { NOTICES } from "./notices.ts";
import { ownIndex } from "./own-words.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

// `onMessage` sees a person's message before any event holds it, so the log has only what the hook let through.

const NOT_KEPT = "(The words of this message were not kept.)";
const WITHHELD = "(withheld)";

/** The message as the session may keep it. Undefined if the hook has answered it or failed, and so it is settled. */
export function* screenMessage(tx: Transaction, message: Message): Deciding<Message | undefined> {
  // A hook that fails must not keep anyone from `/stop`.
  if (tx.config.hooks.onMessage === undefined || !isTyped(message) || commandIn(message)) return message;
  const saying = (text: string, hooked?: Message["hooked"]): Message => ({
    ...message,
    parts: [{ kind: "text", text }],
    files: undefined,
    hooked,
  });
  // A flood is refused for less than a hook may cost.
  if (objectionTo(tx, message)) return saying(NOT_KEPT);

  const own = ownIndex(message);
  // The remarks that follow are ours, with names that the hook has seen. One that it changed would pass for the sender's words.
  const texts = message.parts
    .slice(0, own + 1)
    .flatMap((part, index) => (part.kind === "text" ? { text: part.text, index } : []));
  const verdicts = yield* tx.performAll(
    texts.map(
      ({ text, index }) => ({ kind: "onMessage", origin: message, given: { text, isQuoted: index !== own } }) as const,
    ),
  );
  if (verdicts.includes(undefined)) {
    const { text, error, alert } = NOTICES.messageUnchecked;
    tx.add({ kind: "commanded", message: saying(NOT_KEPT, "failed"), refusal: error });
    if (alert) tx.alert({ code: alert });
    if (!message.isOverheard) say(tx, message.replyTo, { text, error });
    return undefined;
  }
  const verdictOn = (index: number) => verdicts[texts.findIndex((each) => each.index === index)] ?? {};
  const { reply, text: kept } = verdictOn(own);
  if (reply !== undefined) {
    // A hook that answers has most often returned before it came to its masking.
    tx.add({ kind: "commanded", message: saying(kept || NOT_KEPT, "refused") });
    if (reply !== "" && !message.isOverheard) say(tx, message.replyTo, { text: reply });
    return undefined;
  }
  const parts = message.parts.map((part, index): Part => {
    if (part.kind !== "text") return part;
    const verdict = verdictOn(index);
    const text = verdict.text ?? (verdict.reply === undefined ? part.text : "");
    return text === part.text ? part : { kind: "text", text: text.trim() === "" ? WITHHELD : text };
  });
  if (parts.every((part, index) => part === message.parts[index])) return message;
  return { ...message, parts, hooked: "changed" };
}
