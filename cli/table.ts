/** Columns that line up, for a terminal. A cell stays on one line. */
export function toTable(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [headings, ...rows].map((row) => row.map((cell) => cell.replace(/\s+/g, " ")));
  const widths = headings.map((_, column) => lines.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return lines
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export function showNumber(value: number): string {
  return value.toLocaleString("en-US");
}

/** A small amount keeps enough digits not to look like none. */
export function showDollars(dollars: number | undefined): string {
  return dollars === undefined ? "-" : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}
