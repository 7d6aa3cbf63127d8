import type { Options } from "./options.ts";

/** A workbook says which of its cells are numbers. In a CSV file all are text. */
export type Cell = string | number | null;

export interface Table {
  columns?: string[];
  rows: Cell[][];
}

interface Notation {
  pattern: RegExp;
  read(text: string): number;
}

/** No leading zero or plus, and no more whole digits than a float holds, since codes, phone numbers and ids have those. */
export const POINT: Notation = {
  pattern: /^-?(?:(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d+)?|\.\d+|\d(?:\.\d+)?[eE][+-]\d\d?)$/,
  read: (text) => Number(text.replaceAll(",", "")),
};
/** Plain spaces part thousands only before decimals, since phone numbers have them too. */
export const COMMA: Notation = {
  pattern: /^-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:(?:[.\u00a0\u202f]\d{3}){1,4}|(?: \d{3}){1,4}(?=,)))(?:,\d+)?$/,
  read: (text) => Number(text.replace(/[.\s]/g, "").replace(",", ".")),
};

/** Names the columns, and makes numbers of those that hold nothing else. It changes `cells`. */
export function tableOf(cells: Cell[][], { skip, header = true, raw, delimiter }: Options): Table {
  const rows = cells.slice(skip).filter((row) => !row.every(isBlank));
  const width = rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  const columns = header ? namesOf(rows.shift() ?? [], width) : undefined;
  const notations = raw ? [] : notationsOf(rows, width, delimiter);
  for (const row of rows) {
    for (let at = 0; at < width; at++) {
      const [cell = "", notation] = [row[at], notations[at]];
      if (notation === undefined) row[at] = String(cell ?? "");
      else if (typeof cell === "string") row[at] = isBlank(cell) ? null : notation.read(cell);
    }
  }
  return { columns, rows };
}

/** How each column writes its numbers. `1,234` fits both ways, and goes by the other columns or else the delimiter. */
function notationsOf(rows: Cell[][], width: number, delimiter?: string): (Notation | undefined)[] {
  const columns = Array.from({ length: width }, (_, at) => {
    const filled = rows.map((row) => row[at]).filter((cell) => !isBlank(cell));
    const fits = (notation: Notation): boolean => filled.length > 0 && filled.every((cell) => isIn(notation, cell));
    return { fitting: [POINT, COMMA].filter(fits), hasComma: filled.some((cell) => String(cell).includes(",")) };
  });
  const shown = new Set(columns.flatMap(({ fitting }) => (fitting.length === 1 ? fitting : [])));
  return columns.map(({ fitting, hasComma }) => {
    if (fitting.length < 2) return fitting[0];
    if (shown.size === 1) return [...shown][0];
    return delimiter === ";" && hasComma ? COMMA : POINT;
  });
}

export function isIn({ pattern }: Notation, cell: Cell | undefined): boolean {
  return typeof cell === "number" || pattern.test(String(cell).trim());
}

function namesOf(header: Cell[], width: number): string[] {
  const given = Array.from({ length: width }, (_, at) => String(header[at] ?? "").trim() || `column_${at + 1}`);
  const [taken, repeats] = [new Set(given), new Map<string, number>()];
  return given.map((name) => {
    let repeat = (repeats.get(name) ?? 0) + 1;
    while (repeat > 1 && taken.has(`${name}_${repeat}`)) repeat++;
    repeats.set(name, repeat);
    return repeat === 1 ? name : `${name}_${repeat}`;
  });
}

export function isBlank(cell: Cell | undefined): boolean {
  return typeof cell !== "number" && !cell?.trim();
}
