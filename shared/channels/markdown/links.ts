import { ADDRESS } from "../addresses.ts";
import { GFM } from "./gfm.ts";
import { escapeLiterals } from "./lex.ts";
import { type Block, parse, type Run, textOf } from "./parse.ts";
import { type Dialect, groupBy, write } from "./write.ts";

/** Another parser may find a link or an image here, where ours finds text. */
const FOREIGN_LINK = /<[a-z]|!\[|\][(:]/i;

/** What is written here is parsed again. Where escapes would then look like a path, as in `.\*`, entities stand in. */
const REREAD: Dialect = {
  ...GFM,
  text(text) {
    const escaped = GFM.text(text);
    if (escapeLiterals(escaped) === escaped) return escaped;
    return escaped.replace(/\\(.)/g, (_, char: string) => `&#${char.charCodeAt(0)};`);
  },
};

/**
 * The Markdown with no link but the safe ones, and with every other address as code.
 * It is judged as parsed, so no escape, entity or change of style hides one.
 */
export async function defuseLinks(markdown: string, isSafe: (address: string) => Promise<boolean>): Promise<string> {
  const blocks = parse(markdown);
  const safe = new Set<string>();
  for (const { href, text } of new Map(linksIn(blocks).map((link) => [link.href, link])).values())
    if ((await isSafe(href)) || (href === `http://${text}` && (await isSafe(text)))) safe.add(href);

  const defused = (given: Block[]): Block[] =>
    given.map((block) => withRuns(block, (runs) => addressesAsCode(unlinked(runs, safe))));
  const isHarmless = (given: Block[]): boolean => write(defused(given), GFM) === write(given, GFM);
  // Another parser would drop the literals, and so could join an address that they part.
  if (isHarmless(blocks) && !FOREIGN_LINK.test(markdown) && escapeLiterals(markdown) === markdown) return markdown;

  const written = write(defused(blocks), REREAD);
  // The parser has bounds, and beyond them a code span is text again. A fence always holds.
  return isHarmless(parse(written)) ? written : GFM.code(markdown, "");
}

function linksIn(blocks: Block[]): { href: string; text: string }[] {
  const runs = blocks.flatMap((block) =>
    block.kind === "table" ? [block.header, ...block.rows].flat(2) : "runs" in block ? block.runs : [],
  );
  return runs.flatMap(({ href, text }) => (href === undefined ? [] : { href, text }));
}

function withRuns(block: Block, change: (runs: Run[]) => Run[]): Block {
  if (block.kind === "table")
    return { ...block, header: block.header.map(change), rows: block.rows.map((row) => row.map(change)) };
  return "runs" in block ? { ...block, runs: change(block.runs) } : block;
}

function unlinked(runs: Run[], safe: ReadonlySet<string>): Run[] {
  return groupBy(runs, (run) => run.href).flatMap((link): Run[] => {
    const [href, text] = [link[0]?.href, textOf(link)];
    if (href === undefined || safe.has(href)) return link;
    if ([text, `http://${text}`, `mailto:${text}`].includes(href)) return [{ text, code: true }];
    return [
      ...link.map((run) => ({ ...run, href: undefined })),
      { text: " (" },
      { text: href, code: true },
      { text: ")" },
    ];
  });
}

/** Each becomes one run, whatever styles it spanned. A link that shows its own address is left as it is. */
function addressesAsCode(runs: Run[]): Run[] {
  return groupBy(runs, (run) => run.href).flatMap((group) => {
    const [href, text] = [group[0]?.href, textOf(group)];
    if (href === text || href === `http://${text}`) return group;
    const take = readerOf(group);
    const pieces = [...text.matchAll(ADDRESS)].flatMap(({ index, 0: address }): Run[] => {
      const [before, inside] = [take(index), take(index + address.length)];
      return [...before, { ...inside[0], text: address, code: true }];
    });
    return [...pieces, ...take(text.length)];
  });
}

/** Each call gives the runs from where the last one ended, up to an offset in their text. */
function readerOf(runs: Run[]): (to: number) => Run[] {
  let [next, start, at] = [0, 0, 0];
  return (to) => {
    const taken: Run[] = [];
    for (let run = runs[next]; run !== undefined && at < to; run = runs[next]) {
      const end = start + run.text.length;
      taken.push({ ...run, text: run.text.slice(at - start, to - start) });
      at = Math.min(to, end);
      if (at === end) [next, start] = [next + 1, end];
    }
    return taken;
  };
}
