import { tell } from "./terminal.ts";

/** By the turn's reference. */
const causes = new Map<string, string>();

/** A failed turn is reported to the operator and to the person, who here are one. So its cause waits for the reply. */
export function warn(text: string): void {
  const [, reference, cause = ""] = /^The turn (\S+) ended with (.*)/s.exec(text) ?? [];
  if (reference === undefined) tell(text);
  else causes.set(reference, cause);
}

/** What the operator should read in place of the plain sentence that a person gets. */
export function withCause(notice: string): string {
  const reference = / Reference: (turn_\w+)$/.exec(notice)?.[1];
  if (reference === undefined) return notice;
  return causes.get(reference) ?? `${notice}\nFor the cause, run: wakeloop trace ${reference}`;
}
