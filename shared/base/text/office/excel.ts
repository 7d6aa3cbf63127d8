import { format, getFormatDateInfo, getFormatFromId, isValidFormat } from "numfmt";
import { TEXT_CHARS_MAX, TOO_LARGE } from "../pdf.ts";
import type { Archive } from "./archive.ts";
import { type Element, isOn, relationOf, tableRow, within } from "./markup.ts";

/** A cell further than this from the last one is given with its address, and not after as many empty ones. */
const GAP_COLUMNS_MAX = 64;
/** Excel keeps no more, so what follows is the noise of binary fractions. */
const DIGITS = 15;
const DAYS_FROM_1900_TO_1904 = 1462;

type NumberFormat = (value: number) => string;

export interface Workbook {
  strings: string[];
  /** By a cell's style. */
  formats: NumberFormat[];
}

export async function openBook(archive: Archive, main: string): Promise<{ sheets: Element[]; workbook: Workbook }> {
  const sheets: Element[] = [];
  let is1904 = false;
  for await (const element of archive.elements(main, "workbookPr", "sheet")) {
    if (element.name === "sheet") sheets.push(element);
    else is1904 ||= isOn(element.attributes.date1904);
  }
  const workbook: Workbook = { strings: [], formats: [] };
  for (const path of await archive.related(main, "sharedStrings"))
    for await (const item of archive.elements(path, "si")) workbook.strings.push(stringOf(item));
  for (const path of await archive.related(main, "styles"))
    workbook.formats = (await patternsIn(archive, path)).map((pattern) => numberFormat(pattern, is1904));
  return { sheets, workbook };
}

/** Each sheet under its name, as a table whose rows begin with their numbers. */
export async function* readWorkbook(archive: Archive, main: string): AsyncGenerator<string, void> {
  const { sheets, workbook } = await openBook(archive, main);
  const relations = await archive.relations(main);
  for (const sheet of sheets) {
    const { name, state = "visible" } = sheet.attributes;
    const path = relations.get(relationOf(sheet))?.path ?? "";
    yield `\n[Sheet "${name}"${state === "visible" ? "" : ", hidden"}. Each row has its number, then its cells from A on.]`;
    let number = 0;
    for await (const row of archive.elements(path, "row")) {
      number = Number(row.attributes.r ?? number + 1);
      const cells = cellsOf(row, workbook);
      if (cells.length > 0) yield tableRow([`${number}${isOn(row.attributes.hidden) ? " (hidden)" : ""}`, ...cells]);
    }
    for (const comments of await archive.related(path, "comments"))
      for await (const comment of archive.elements(comments, "comment"))
        yield `[Comment on ${comment.attributes.ref}] ${within(comment, "text").map(stringOf).join("")}`;
  }
}

function cellsOf(row: Element, workbook: Workbook): string[] {
  const [cells, distant]: [string[], string[]] = [[], []];
  let [column, chars] = [0, 0];
  for (const cell of within(row, "c")) {
    const { r: address = "" } = cell.attributes;
    column = columnOf(address) || column + 1;
    const text = shownIn(cell, workbook);
    if (text === "") continue;
    // Every cell may refer to the same long string.
    chars += text.length;
    if (chars > TEXT_CHARS_MAX) throw new Error(TOO_LARGE);
    if (column > cells.length + GAP_COLUMNS_MAX) distant.push(`${address || `Column ${column}`}: ${text}`);
    else cells[column - 1] = text;
  }
  return [...Array.from(cells, (text = "") => text), ...distant];
}

/** From 1 for `A7`, and 0 for no address. */
export function columnOf(address: string): number {
  const [letters = ""] = /^[A-Z]+/.exec(address) ?? [];
  return [...letters].reduce((column, letter) => column * 26 + Number.parseInt(letter, 36) - 9, 0);
}

export function shownIn(cell: Element, { strings, formats }: Workbook): string {
  const child = (name: string): Element | undefined => cell.children.find((each) => each.name === name);
  const [{ t: type = "n", s: style = 0 }, inline, value] = [cell.attributes, child("is"), child("v")?.text];
  if (inline) return stringOf(inline);
  // A program that writes formulas may leave it to Excel to work them out.
  if (!value) return child("f") && type !== "str" ? `=${child("f")?.text} (not calculated)` : "";
  if (type === "s") return strings[Number(value)] ?? "";
  if (type === "b") return isOn(value) ? "TRUE" : "FALSE";
  return type === "n" ? (formats[Number(style)] ?? plain)(Number(value)) : unescaped(value);
}

/** Without the phonetic guides that Japanese input leaves. */
function stringOf({ children }: Element): string {
  const runs = children.flatMap((child) => (child.name === "r" ? child.children : child));
  return unescaped(runs.map(({ name, text }) => (name === "t" ? text : "")).join(""));
}

function unescaped(text: string): string {
  return text.replace(/_x([\dA-F]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** The number format of each cell style. */
async function patternsIn(archive: Archive, path: string): Promise<string[]> {
  const [own, ids] = [new Map<string | undefined, string | undefined>(), [] as string[]];
  for await (const list of archive.elements(path, "numFmts", "cellXfs")) {
    for (const { attributes } of within(list, "numFmt")) own.set(attributes.numFmtId, attributes.formatCode);
    for (const { attributes } of within(list, "xf")) ids.push(attributes.numFmtId ?? "0");
  }
  // A built-in format takes its currency from the reader's machine, so the file does not say which.
  return ids.map((id) => own.get(id) ?? getFormatFromId(Number(id)).replaceAll("$", ""));
}

/** As the cell shows it, except that a date is in ISO 8601, since 01/02/26 can be read in three ways. */
function numberFormat(pattern: string, is1904: boolean): NumberFormat {
  if (/^(general|@|)$/i.test(pattern) || !isValidFormat(pattern)) return plain;
  const { year, day, hours, seconds } = getFormatDateInfo(pattern);
  const isDate = year || day;
  const shown = isDate ? `yyyy-mm-dd${hours ? " hh:mm" : ""}${seconds ? ":ss" : ""}` : pattern;
  const offset = isDate && is1904 ? DAYS_FROM_1900_TO_1904 : 0;
  return (value) => format(shown, value + offset, { throws: false }).trim();
}

function plain(value: number): string {
  return String(Number(value.toPrecision(DIGITS)));
}
