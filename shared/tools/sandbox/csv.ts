import Papa from "papaparse";
import { delimiterOf, SEP_LINE } from "./delimiter.ts";
import { quoteFormulas } from "./formulas.ts";
import type { Options } from "./options.ts";

/** Papa Parse builds its text cell by cell, which for a whole table takes ten times the text's memory. */
const BATCH_ROWS = 5000;

export function parseCsv(source: string, given?: string): { cells: string[][]; delimiter: string } {
  const marked = source.replace(/^\ufeff/, "");
  const [text, delimiter] = [marked.replace(SEP_LINE, ""), given ?? delimiterOf(marked)];
  const cells: string[][] = [];
  Papa.parse<string[]>(text, {
    delimiter,
    // A file may mix CRLF and LF, so the CR is taken off each row.
    newline: text.includes("\r") && !text.replace(/"[^"]*"/g, "").includes("\n") ? "\r" : "\n",
    fastMode: false,
    step({ data, errors }) {
      // The rows after it would vanish into one cell.
      if (errors.length > 0)
        throw new Error(`Row ${cells.length + 1} has a quote that is not closed properly. Read it with files.text.`);
      cells.push(data.map((cell, at) => (at === data.length - 1 && cell.endsWith("\r") ? cell.slice(0, -1) : cell)));
    },
  });
  return { cells, delimiter };
}

/** Rows are arrays, or objects, whose keys make the header. */
export function formatCsv(rows: unknown, options: Options): string {
  if (!Array.isArray(rows) || !rows.every((row) => typeof row === "object" && row !== null))
    throw new Error("Rows must be an array of objects, or of arrays.");
  const { delimiter = ",", columns = keysOf(rows) } = options;
  const cellsOf = (row: Record<string, unknown>): unknown[] =>
    Array.isArray(row) ? row : columns.map((column) => (Object.hasOwn(row, column) ? row[column] : null));
  const table = columns.length > 0 ? [columns, ...rows] : rows;
  const parts: string[] = [];
  for (let at = 0; at < table.length; at += BATCH_ROWS) {
    const batch = table.slice(at, at + BATCH_ROWS).map((row) => cellsOf(row).map(flattened));
    // Quoted, a cell stays whole in a spreadsheet that expects another delimiter.
    const text = Papa.unparse(batch, { delimiter, quotes: (cell) => /[,;\t]/.test(cell) });
    parts.push(quoteFormulas(`${text}\r\n`, delimiter));
  }
  return parts.join("");
}

function flattened(cell: unknown): unknown {
  return typeof cell === "object" && cell !== null ? JSON.stringify(cell) : cell;
}

function keysOf(rows: object[]): string[] {
  const keys = new Set<string>();
  for (const row of rows) if (!Array.isArray(row)) for (const key of Object.keys(row)) keys.add(key);
  return [...keys];
}
