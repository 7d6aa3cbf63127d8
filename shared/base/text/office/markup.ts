// The XML that the readers take, and the tables that they give.

export interface Element {
  /** Without its prefix, which each writer may choose. */
  name: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
}

export function localName(name: string): string {
  return name.slice(name.indexOf(":") + 1);
}

/** The outermost elements of a name within an element. */
export function within(element: Element | undefined, name: string): Element[] {
  return element?.children.flatMap((child) => (child.name === name ? child : within(child, name))) ?? [];
}

/** The id by which an element refers to another part. */
export function relationOf({ attributes }: Element): string {
  return Object.entries(attributes).find(([name]) => name.endsWith(":id"))?.[1] ?? "";
}

export function isOn(value: string | undefined): boolean {
  return value === "1" || value === "true";
}

/** A row of a Markdown table. */
export function tableRow(cells: readonly string[]): string {
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|").replace(/\r\n?|\n/g, "<br>")).join(" | ")} |`;
}
