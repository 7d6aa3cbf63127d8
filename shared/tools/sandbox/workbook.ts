import { messageOf } from "../../base/errors.ts";
import { Archive } from "../../base/text/office/archive.ts";
import { columnOf, openBook, shownIn, type Workbook } from "../../base/text/office/excel.ts";
import { type Element, relationOf, within } from "../../base/text/office/markup.ts";
import { DAMAGED } from "../../base/text/office/recognise.ts";
import { TOO_LARGE } from "../../base/text/pdf.ts";
import type { Cell } from "./table.ts";

/** Excel's own limits. */
const [ROWS_MAX, COLUMNS_MAX] = [1_048_576, 16_384];
const DATE_OR_TIME = /^(\d{4}-\d\d-\d\d|\d+:\d\d)/;
/** Such as `02134` or `012.345.678-90`, but not an amount such as `05.50` or `05%`. */
const PADDED_CODE = /^0\d(?![\d,]*(\.\d+\D*|%)$)/;

export interface Sheets {
  names: string[];
  /** Those of the first sheet that is not hidden, unless one is named. */
  cells(sheet?: string): Promise<Cell[][]>;
}

export async function openWorkbook(name: string, bytes: Uint8Array): Promise<Sheets> {
  const explain = (error: unknown): never => {
    const cause = messageOf(error) === TOO_LARGE ? "it is too large, so please send the sheet as CSV" : DAMAGED;
    throw new Error(`"${name}" cannot be read as rows: ${cause}.`);
  };
  const archive = await Archive.open(bytes).catch(explain);
  const [main = ""] = await archive.related("", "officeDocument").catch(explain);
  if (!main.startsWith("xl/")) throw new Error(`"${name}" is not an Excel workbook.`);
  const [{ sheets, workbook }, relations] = await Promise.all([openBook(archive, main), archive.relations(main)]).catch(
    explain,
  );
  const names = sheets.map(({ attributes }) => attributes.name ?? "");
  return {
    names,
    async cells(wanted) {
      const sheet = sheets.find(({ attributes: { name, state = "visible" } }) =>
        wanted === undefined ? state === "visible" : name === wanted,
      );
      if (sheet === undefined)
        throw new Error(`"${name}" has no sheet "${wanted}". Its sheets are: ${JSON.stringify(names)}.`);
      return rowsOf(archive.elements(relations.get(relationOf(sheet))?.path ?? "", "row"), workbook).catch(explain);
    },
  };
}

/** Empty rows are kept, so that `skip` counts as the sheet does. */
async function rowsOf(elements: AsyncIterable<Element>, workbook: Workbook): Promise<Cell[][]> {
  const rows: Cell[][] = [];
  for await (const element of elements) {
    while (rows.length < Math.min(Number(element.attributes.r), ROWS_MAX) - 1) rows.push([]);
    const row: Cell[] = [];
    let column = 0;
    for (const cell of within(element, "c")) {
      column = columnOf(cell.attributes.r ?? "") || column + 1;
      const value = valueIn(cell, workbook);
      if (value !== "" && column <= COLUMNS_MAX) row[column - 1] = value;
    }
    rows.push(row);
  }
  return rows;
}

/** A number is given whole, and not as its format rounds it, unless that makes it a date, a time or a padded code. */
function valueIn(cell: Element, workbook: Workbook): Cell {
  const { t: type = "n" } = cell.attributes;
  const [shown, stored] = [shownIn(cell, workbook), within(cell, "v")[0]?.text];
  return type !== "n" || !stored || DATE_OR_TIME.test(shown) || PADDED_CODE.test(shown) ? shown : Number(stored);
}
