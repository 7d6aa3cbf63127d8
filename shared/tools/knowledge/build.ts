import { createHash } from "node:crypto";
import { keywordsOf } from "../../base/search/keywords.ts";
import { ShardWriter } from "../../base/search/shards.ts";
import { sum } from "../../base/text/tokens.ts";
import { checkText, leaveOut, refusal, type Source } from "./folder.ts";
import { meaningOf, PASSAGES_PER_PART, type Parts, type Passage } from "./format.ts";
import { withoutAddresses } from "./markdown.ts";
import { type Reading, readSource } from "./read.ts";

type Index = ReturnType<ShardWriter["end"]>;

/** How many times a word counts, beside one of the text. */
const WEIGHTS = { title: 4, heading: 5 };

/** Each file's, by its path and stamp. */
type Readings = Map<string, Reading>;

/** By folder. A reload reads only the files that have changed, and indexes nothing if none has. */
const latest = new Map<string, { readings: Readings; parts: Parts }>();

/** Reads and indexes the documents. One that cannot be read is named, and the rest are kept. */
export async function buildParts(folder: string, sources: Source[]): Promise<Record<string, unknown>> {
  const earlier = latest.get(folder);
  const readings = await readAll(folder, sources, earlier?.readings);
  if (earlier?.readings.size === readings.size && [...readings.keys()].every((key) => earlier.readings.has(key)))
    return earlier.parts;
  const documents = [...readings.values()]
    .flatMap((each) => ("problem" in each ? [] : [each.passages]))
    .filter(({ length }) => length > 0);
  if (documents.length === 0) throw refusal(folder, "holds no document with text that can be read. Add one.");
  const parts = partsOf(documents);
  latest.set(folder, { readings, parts });
  return parts;
}

function partsOf(documents: Passage[][]): Parts {
  const passages = documents.flat();
  const [byPassage, byDocument] = indexesOf(documents);
  const parts: Parts = {
    catalogue: {
      documentOf: documents.flatMap((each, place) => each.map(() => place)),
      documents: byDocument.totals,
      passages: byPassage.totals,
    },
    digests: passages.map((each) => createHash("sha256").update(meaningOf(each)).digest("base64url").slice(0, 16)),
  };
  for (const [at, shard] of byPassage.shards.entries()) parts[`passages-${at}`] = shard;
  for (const [at, shard] of byDocument.shards.entries()) parts[`documents-${at}`] = shard;
  for (let at = 0; at * PASSAGES_PER_PART < passages.length; at++)
    parts[`text-${at}`] = passages.slice(at * PASSAGES_PER_PART, (at + 1) * PASSAGES_PER_PART);
  return parts;
}

async function readAll(folder: string, sources: Source[], earlier: Readings | undefined): Promise<Readings> {
  const readings: Readings = new Map();
  let bytes = 0;
  for (const source of sources) {
    const key = `${source.path} ${source.stamp}`;
    const reading = earlier?.get(key) ?? (await readSource(source));
    readings.set(key, reading);
    if ("problem" in reading) leaveOut(source.file, reading.problem);
    else bytes += sum(reading.passages, ({ text }) => Buffer.byteLength(text));
    checkText(folder, bytes);
  }
  return readings;
}

/** That of the passages, and that of whole documents. */
function indexesOf(documents: Passage[][]): [Index, Index] {
  const [byPassage, byDocument] = [new ShardWriter(), new ShardWriter()];
  for (const passages of documents) {
    const [{ path, headings: first }] = passages as [Passage];
    const title = times(WEIGHTS.title, `${path.replace(/\.\w+$/, "")} ${first[0] ?? ""}`);
    const below = (headings: string[]): string => headings.filter((each) => each !== first[0]).join("\n");
    const texts = passages.map(({ headings, text }) => {
      const terms = keywordsOf(withoutAddresses(text));
      byPassage.add(title.concat(times(WEIGHTS.heading, below(headings)), terms));
      return terms;
    });
    byDocument.add(
      title.concat(times(WEIGHTS.heading, below(passages.flatMap((each) => each.headings))), texts.flat()),
    );
  }
  return [byPassage.end(), byDocument.end()];
}

function times(weight: number, text: string): string[] {
  return [...new Set(keywordsOf(text))].flatMap((term) => Array<string>(weight).fill(term));
}
