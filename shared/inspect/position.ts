import { WakeloopError } from "../base/errors.ts";

/** An event's place in a log: its record's number, and its index in that record. It is written `12.0`. */
export interface Position {
  seq: number;
  index: number;
}

export function formatPosition({ seq, index }: Position): string {
  return `${seq}.${index}`;
}

/** `advice` ends the error, and says where a valid one comes from. */
export function parsePosition(text: string, advice: string): Position {
  const match = /^([1-9]\d{0,10})(?:\.(\d{1,6}))?$/.exec(text);
  if (match === null)
    throw new WakeloopError(
      "E_BAD_ADDRESS",
      `${JSON.stringify(text)} is not a place in a log, such as 12.0. ${advice}`,
    );
  return { seq: Number(match[1]), index: Number(match[2] ?? 0) };
}

export function isBefore(a: Position, b: Position): boolean {
  return a.seq < b.seq || (a.seq === b.seq && a.index < b.index);
}
