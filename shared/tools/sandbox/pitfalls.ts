// The model sees only a large table's first rows, so it is told of what would make its figures wrong without an error.

import { COMMA, isBlank, isIn, POINT, type Table } from "./table.ts";

const SAMPLE_ROWS = 200;
const STRAYS_MAX = 5;
const QUOTE_CHARS = 40;
/** With fewer, a sum is too likely to be chance. */
const SUMMED_MIN = 3;
/** A total may be rounded to cents, or be the sum of amounts that were. */
const TOLERANCE = { absolute: 0.011, relative: 1e-6 };

/** Lines for the log. */
export function pitfallsOf(table: Table): string[] {
  const places = [...(table.rows[0] ?? []).keys()];
  const nameOf = (at: number): string => JSON.stringify(table.columns?.[at] ?? at);
  const strays = places.flatMap((at) => {
    const row = strayIn(table, at);
    const cell = String(table.rows[row]?.[at]).slice(0, QUOTE_CHARS);
    return row < 0 ? [] : `The column ${nameOf(at)} is strings, since rows[${row}] has ${JSON.stringify(cell)}.`;
  });
  const summed = places.find((at) => endsInTotal(table, at));
  const total =
    summed === undefined ? [] : `The last row may be a total: its ${nameOf(summed)} is the sum of the others.`;
  return strays.slice(0, STRAYS_MAX).concat(total);
}

/** The first row that keeps a column which is mostly numbers from being numbers, or -1. */
function strayIn({ rows }: Table, at: number): number {
  if (typeof rows[0]?.[at] !== "string") return -1;
  const sample = rows.slice(0, SAMPLE_ROWS).flatMap((row) => (isBlank(row[at]) ? [] : [row[at]]));
  const [point = 0, comma = 0] = [POINT, COMMA].map((each) => sample.filter((cell) => isIn(each, cell)).length);
  if (Math.max(point, comma) <= sample.length / 2) return -1;
  return rows.findIndex((row) => !isBlank(row[at]) && !isIn(comma > point ? COMMA : POINT, row[at]));
}

function endsInTotal({ rows }: Table, at: number): boolean {
  const last = rows.at(-1)?.[at];
  if (typeof last !== "number" || Math.abs(last) < 1 || rows.length <= SUMMED_MIN) return false;
  const others = rows.reduce((sum, row) => sum + Number(row[at]), -last);
  return Math.abs(others - last) <= TOLERANCE.absolute + TOLERANCE.relative * Math.abs(last);
}
