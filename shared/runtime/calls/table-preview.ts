import { abridge, count } from "../../base/text/cut.ts";

// Code can work on all of a large table, so the model needs to see only what it is like.

const ROWS_SHOWN = 6;
const ROW_TOKENS_MAX = { first: 300, other: 60 };
const SHEETS_SHOWN = 12;
const SAMPLE_CHARS = 16 * 1024;
const SHEET = /^(?=\[Sheet ")/m;

/** Undefined unless the text is a workbook's, or that of a file of records. */
export function tablePreview(name: string, bytes: number, text: string, isOffice: boolean): string | undefined {
  if (isOffice ? !SHEET.test(text.slice(0, SAMPLE_CHARS)) : !isRecords(name, text)) return undefined;
  const tables = isOffice ? text.split(SHEET) : [text];
  const rows = Math.max(3, Math.ceil((2 * ROWS_SHOWN) / (tables.length + 1))) + Number(isOffice);
  return [
    `[${name} is a table of ${count(bytes, "byte")}. Only its first rows are shown, so use run_code for anything about the rest.]`,
    ...tables.slice(0, SHEETS_SHOWN).map((table) => startOf(table, rows, Number(isOffice))),
    ...(tables.length > SHEETS_SHOWN ? [`[It has ${count(tables.length - SHEETS_SHOWN, "more sheet")}.]`] : []),
  ].join("\n");
}

function startOf(table: string, rows: number, headerAt: number): string {
  const lines = table.trimEnd().split("\n");
  const shown = lines
    .slice(0, rows)
    .map((line, at) => abridge(line, ROW_TOKENS_MAX[at === headerAt ? "first" : "other"]));
  return [...shown, ...(lines.length > rows ? [`[… ${count(lines.length - rows, "more line")}]`] : [])].join("\n");
}

/** By its name or, since an export may have any, by one separator that its first lines all have as often. */
function isRecords(name: string, text: string): boolean {
  if (/\.(csv|tsv|jsonl|ndjson)$/i.test(name) || /^\s*\[\s*\{/.test(text.slice(0, 100))) return true;
  const lines = text
    .slice(0, SAMPLE_CHARS)
    .replace(/"[^"]*"/g, "")
    .split("\n")
    .slice(0, -1)
    .slice(0, 20);
  return [",", ";", "\t", "|"].some((separator) => {
    const widths = new Set(lines.map((line) => line.split(separator).length));
    return lines.length >= 5 && widths.size === 1 && !widths.has(1);
  });
}
