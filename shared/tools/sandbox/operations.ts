// What guest.js can ask of the host. Its input is the code's, and so is checked here.

import { decodeDocument } from "../../base/text/decode.ts";
import { isOffice, officeProblem } from "../../base/text/office/recognise.ts";
import { formatCsv, parseCsv } from "./csv.ts";
import { checkSize, type Folder } from "./folder.ts";
import { withoutFormulas } from "./formulas.ts";
import { type Options, readOptions, textOf, writeOptions } from "./options.ts";
import { pitfallsOf } from "./pitfalls.ts";
import { type Cell, type Table, tableOf } from "./table.ts";

export type Operations = Record<string, (...input: unknown[]) => unknown>;
type Log = (line: string) => void;

const TABLE = /\.[ct]sv$/i;
const LOCALE = "en-US";

/** Those that answer at once. */
export function quickOperations(folder: Folder, log: Log): Operations {
  const writeBytes = (bytes: Uint8Array, name: string): void => {
    checkSize(name, bytes.length);
    folder.write(name, TABLE.test(name) ? withoutFormulas(bytes, usualDelimiter(name)) : bytes);
  };
  // Rows come ahead in batches, and the request has an empty array in their place.
  const staged: unknown[] = [];
  const withStaged = (data: unknown): unknown => (Array.isArray(data) ? staged.splice(0) : data);
  return {
    stage: (at, rows) => void staged.splice(Number(at), staged.length, ...(rows as unknown[])),
    list: () => folder.list(),
    writeBytes: (bytes, name) => writeBytes(bytes as Uint8Array, textOf(name)),
    write(given, sent, options) {
      const [name, data] = [textOf(given), withStaged(sent)];
      if (/\.(xlsx?|docx?)$/i.test(name)) throw new Error(`Text is no Office file. Write a .csv or a .md instead.`);
      if (typeof data === "string") return writeBytes(Buffer.from(data), name);
      if (!TABLE.test(name))
        throw new Error("files.write takes text or bytes, or rows for a .csv or .tsv. Use JSON.stringify for JSON.");
      const text = formatCsv(data, { delimiter: usualDelimiter(name), ...writeOptions(options) });
      // Excel takes a file for UTF-8 only if it is marked.
      return folder.write(name, Buffer.from(/\P{ASCII}/u.test(text) ? `\ufeff${text}` : text));
    },
    parseCsv: (text, options) => csvTable(textOf(text, "What csv.parse reads"), readOptions(options), log),
    formatCsv: (rows, options) => formatCsv(withStaged(rows), writeOptions(options)),
    atob: (text) => atob(String(text)),
    btoa: (text) => btoa(String(text)),
    encode: (text) => Buffer.from(String(text)),
    decode: (bytes, encoding, options) =>
      new TextDecoder(String(encoding), Object(options)).decode(bytes as Uint8Array),
    compare: (a, b, locale, options) => String(a).localeCompare(String(b), localesOf(locale), Object(options)),
    localise(method, value, locale, options) {
      const [locales, date] = [localesOf(locale), new Date(Number(value))];
      const settings = { timeZone: "UTC", ...Object(options) };
      if (method === "number") return Number(value).toLocaleString(locales, settings);
      if (method === "toLocaleString" || method === "toLocaleDateString" || method === "toLocaleTimeString")
        return date[method](locales, settings);
      return new Intl.DateTimeFormat(locales, settings).format(date);
    },
  };
}

/** Those that the code awaits. */
export function slowOperations(folder: Folder, log: Log): Operations {
  const workbookOf = async (name: string, bytes: Buffer) => (await import("./workbook.ts")).openWorkbook(name, bytes);
  return {
    read: (name) => folder.read(textOf(name)),
    text: async (name) => (await decodeDocument(await folder.read(textOf(name)))).text,
    async rows(given, options) {
      const [name, settings] = [textOf(given), readOptions(options)];
      const bytes = await folder.read(name);
      if (isOffice(bytes)) return tableFor(await (await workbookOf(name, bytes)).cells(settings.sheet), settings, log);
      const { text } = await decodeDocument(bytes);
      if (text.includes("\0"))
        throw new Error(`"${name}" cannot be read as rows: ${officeProblem(name, bytes) ?? "it is not a table"}.`);
      return csvTable(text, settings, log);
    },
    async sheets(given) {
      const name = textOf(given);
      const bytes = await folder.read(name);
      if (isOffice(bytes)) return (await workbookOf(name, bytes)).names;
      throw new Error(`"${name}" has no sheets to list: ${officeProblem(name, bytes) ?? "it is not an .xlsx file"}.`);
    },
    async chart(given, spec) {
      if (typeof given !== "string" || !/\.png$/i.test(given))
        throw new Error('A chart needs a name that ends in .png: chart("sales.png", {type, labels, series}).');
      const { draw } = await import("./chart.ts");
      folder.write(given, draw(spec), true);
    },
  };
}

function csvTable(text: string, options: Options, log: Log): Table {
  const { cells, delimiter } = parseCsv(text, options.delimiter);
  return tableFor(cells, { ...options, delimiter }, log);
}

function tableFor(cells: Cell[][], options: Options, log: Log): Table {
  const table = tableOf(cells, options);
  if (!options.raw) for (const line of pitfallsOf(table)) log(line);
  return table;
}

function usualDelimiter(name: string): "\t" | "," {
  return /\.tsv$/i.test(name) ? "\t" : ",";
}

/** It ends in a fixed one, since the machine's own would differ between hosts. */
function localesOf(locale: unknown): string[] {
  return [locale ?? [], LOCALE].flat().map(String);
}
