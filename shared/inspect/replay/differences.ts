/** Today's code would not do what was done then, or would leave the session unable to go on. */
export type BreakKind = "tool-gone" | "invalid-call" | "approval-dropped" | "invalid-answer" | "no-turn" | "stranded";
/** Worth knowing, and no failure. */
export type ChangeKind = "prompt" | "approval-added" | "call-accepted";

export interface Difference<Kind extends BreakKind | ChangeKind = BreakKind | ChangeKind> {
  kind: Kind;
  /** The session that was replayed, or one of its sub-agents'. */
  session: string;
  /** Counted from 1, as `fork --at` counts. */
  turn: number;
  text: string;
  /** Of a prompt whose earlier text is known: the lines that differ, in the unified format. */
  diff?: string;
}

export interface Replay {
  session: string;
  /** With its sub-agents', up to the break. */
  turns: number;
  calls: number;
  /** The replay ends at its first break, since the model would have gone another way from there. */
  break?: Difference<BreakKind>;
  /** Each once, where it first shows. */
  changes: Difference<ChangeKind>[];
}

export function describeDifference({ session, turn, text, diff }: Difference, root?: string): string {
  const place = session === root ? `Turn ${turn}` : `Turn ${turn} of ${JSON.stringify(session)}`;
  return `${place}: ${text}${diff === undefined ? "" : `\n${diff.replace(/^/gm, "  ")}`}`;
}
