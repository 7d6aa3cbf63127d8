import type { Shard, Totals } from "../../base/search/shards.ts";

// What the build hands to the `tool` function. It is never stored, so it may change from one release to the next.

/** A section of a document, or a piece of a long one. It is what a search finds. */
export interface Passage {
  /** From the folder, with "/". */
  path: string;
  /** From the document's title down. */
  headings: string[];
  /** In a PDF, the page on which it begins. */
  page?: number;
  text: string;
}

export interface Catalogue {
  /** For each passage, the place of its document. */
  documentOf: number[];
  documents: Totals;
  passages: Totals;
}

/** By name. `digests` has one for each passage, of what is embedded. */
export type Parts = { catalogue: Catalogue; digests: string[] } & {
  [name: `text-${number}`]: Passage[];
  [name: `${"documents" | "passages"}-${number}`]: Shard;
};

export type ReadPart = <Name extends keyof Parts>(name: Name) => Promise<Parts[Name]>;

export const PASSAGES_PER_PART = 32;

/** The passages at these places, in this order. */
export async function passagesAt(places: readonly number[], read: ReadPart): Promise<Passage[]> {
  const parts = new Map<number, Passage[]>();
  const partOf = (place: number): number => Math.floor(place / PASSAGES_PER_PART);
  for (const part of new Set(places.map(partOf))) parts.set(part, await read(`text-${part}`));
  return places.flatMap((place) => parts.get(partOf(place))?.[place % PASSAGES_PER_PART] ?? []);
}

/** What an embedding model is given. It has no path, so a file that moves keeps its vectors. */
export function meaningOf({ headings, text }: Passage): string {
  return `${headings.join(" > ")}\n${text}`.trim();
}
