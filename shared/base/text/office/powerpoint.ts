import type { Archive } from "./archive.ts";
import { type Element, relationOf, tableRow, within } from "./markup.ts";

/** The parts that belong to a slide: the relation, the element that holds the text, and its heading. */
const RELATED = [
  ["chart", "chart", "[Chart]"],
  ["diagramData", "ptLst", "[Diagram]"],
  ["notesSlide", "notes", "[Speaker notes]"],
] as const;

/** Each slide in the order of the show: its text and tables, its charts and diagrams, and its speaker notes. */
export async function* readPresentation(archive: Archive, main: string): AsyncGenerator<string, void> {
  const relations = await archive.relations(main);
  let number = 0;
  for await (const listed of archive.elements(main, "sldId")) {
    // Sections list the slides again, with no relation.
    const path = relations.get(relationOf(listed))?.path;
    if (path === undefined) continue;
    for await (const slide of archive.elements(path, "sld")) {
      yield `\n[Slide ${++number}${["0", "false"].includes(slide.attributes.show ?? "") ? ", hidden" : ""}]`;
      yield* linesOf(slide);
    }
    for (const [type, root, heading] of RELATED) {
      for (const part of await archive.related(path, type)) {
        for await (const element of archive.elements(part, root)) {
          const lines = linesOf(element);
          if (lines.length > 0) yield* [heading, ...lines];
        }
      }
    }
  }
}

function linesOf(element: Element): string[] {
  switch (element.name) {
    case "p": {
      const text = element.children.map(runOf).join("");
      const level = Math.min(Number(within(element, "pPr")[0]?.attributes.lvl) || 0, 8);
      return text.trim() ? ["  ".repeat(level) + text] : [];
    }
    case "tr":
      return [tableRow(within(element, "tc").map((cell) => linesOf(cell).join("\n")))];
    case "ser":
      return seriesOf(element);
    // The same again, for an older reader.
    case "Fallback":
      return [];
    default:
      return element.children.flatMap(linesOf);
  }
}

function runOf({ name, attributes, children, text }: Element): string {
  if (name === "br") return "\n";
  if (name === "t") return text;
  return attributes.type === "slidenum" ? "" : children.map(runOf).join("");
}

/** A chart keeps a copy of the values that it shows. */
function seriesOf(series: Element): string[] {
  const points = (...names: string[]): Element[] =>
    names.flatMap((name) => within(series, name)).flatMap((list) => within(list, "pt"));
  const textOf = (element?: Element): string => within(element, "v")[0]?.text ?? "";
  const labels = new Map(
    points("cat", "xVal")
      .reverse()
      .map((point) => [point.attributes.idx, textOf(point)]),
  );
  const name = textOf(within(series, "tx")[0]);
  return points("val", "yVal").map((point) => tableRow([name, labels.get(point.attributes.idx) ?? "", textOf(point)]));
}
