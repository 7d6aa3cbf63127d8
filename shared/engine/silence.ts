import { messagesOf, sinceLastMessage, type Turn } from "./state.ts";

// When the model may say nothing, and how it says so.

export const SILENCE = "NO_REPLY";

/** Whether nobody is owed an answer: in a schedule's run, or after messages that were not put to the agent. */
export function mayBeSilent(turn: Turn): boolean {
  const messages = messagesOf(turn);
  return turn.origin.run !== undefined || (messages.length > 0 && messages.every(({ isOverheard }) => isOverheard));
}

/** What the model has written beside its calls since the turn's last message. */
export function saidSoFar(turn: Turn): string[] {
  return sinceLastMessage(turn).flatMap((entry) => (entry.role === "assistant" && entry.text) || []);
}

/** Whether an empty reply is the end of the turn, and no failure. A run sends only its last words, so it must not drop earlier ones. */
export function mayEndEmpty(turn: Turn): boolean {
  const hasSpoken = saidSoFar(turn).length > 0;
  return turn.origin.run === undefined ? hasSpoken || mayBeSilent(turn) : !hasSpoken;
}

/** The token, however it is dressed. Where an answer is owed, "No reply." may be one, so there it needs its underscore. */
export function isSilence(text: string, turn: Turn): boolean {
  const bare = text.replace(/^\s*(```|~~~)\w*\n|<\/?[a-z]{1,6}>|^\s*\d\./gi, "").replace(/[^\p{L}\p{N}]/gu, "");
  return bare.toLowerCase() === "noreply" && (mayBeSilent(turn) || /no\\?_reply/i.test(text));
}

/** Some models write the token before or after an answer, on a line of its own. */
export function withoutToken(text: string): string {
  return text.replace(/^NO_REPLY\.?\n+(?=.)|(?<=.)\n{1,3}NO_REPLY\.?$/g, "").trim();
}

/** Whether a reply that is still being written may turn out to be the token. */
export function mayBecomeSilence(text: string): boolean {
  return "noreply".startsWith(text.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase());
}
