import type { Sender } from "../engine/input.ts";

// How people are named to an operator. The console's page uses this too, so it imports no code.

/** The name beside an approver's id when the operator answers for them, so that nobody takes the answer for their own. */
export const BY_OPERATOR = "the operator, in the console";

/** A mark of direction would let one name pass for another, and turn the words after it around. */
export function withMarksShown(name: string): string {
  return name.replace(/\p{Bidi_Control}/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Whoever writes over HTTP and names no user has the id `http:`. */
export function personName(id: string): string {
  return id === "http:" ? "http (no user)" : withMarksShown(id);
}

/** Anyone can take any name, so the id is never left out. */
export function nameOf({ id, name }: Sender): string {
  return name === BY_OPERATOR ? `the operator, for ${personName(id)}` : personName(id);
}
