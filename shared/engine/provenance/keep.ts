import { sum } from "../../base/text/tokens.ts";
import type { TurnConfig } from "../config.ts";
import { withoutPersonal } from "../rewrite.ts";
import { type SessionState, turnOf } from "../state.ts";
import type { Source } from "./source.ts";
import { sourcesIn } from "./sources.ts";

// A summary is the model's words, and vouches for nothing. So the sources that it replaces are kept beside it.

export const KEPT_CHARS_MAX = 48 * 1024;
/** The latest stay whole, and of the rest only what looks like an address, a number or an id. */
const WHOLE_CHARS_MAX = KEPT_CHARS_MAX / 3;
const PARED_CHARS_MAX = 1000;
const OVERHEAD_CHARS = 100;

const WORD = /(?:[A-Z+]{0,4}\d[A-Z\d]{0,5} ){1,40}[A-Z\d]{1,6}(?=[.,;]?(?:\s|$))|\S+/g;
const IDENTIFIER = /[\d@]|\w[./_-]\w/;

/** All that is kept once a summary has replaced the oldest turns and rounds. Undefined where no guard has a use for it. */
export function keptSources(
  config: TurnConfig,
  state: SessionState,
  turns: number,
  rounds: number,
): Source[] | undefined {
  // The built-in guards alone store nothing until they are needed, so that an ordinary session can be rolled back.
  if (!config.hasGuards && !(state.isTainted && config.allTools.some(({ guard }) => guard))) return undefined;
  const own = turnOf(state).entries.filter((entry) => entry.role !== "user");
  const gone = [...state.history.slice(0, turns).flat(), ...own.slice(0, rounds).map(withoutPersonal)];
  // No result vouches in an agent whose only guards are the built-in tools'.
  const sorts = config.hasGuards ? ["typed", "result", "written"] : ["typed"];
  const added = sourcesIn(gone).filter(({ sort, text, storedAs }) => sorts.includes(sort) && (text || storedAs));
  return withinLimit([...(state.sources ?? []), ...added]);
}

function withinLimit(sources: readonly Source[]): Source[] {
  let room = WHOLE_CHARS_MAX;
  const isWhole = sources.toReversed().map((source) => {
    const fits = !source.isPared && charsOf(source) <= room;
    if (fits) room -= charsOf(source);
    return fits;
  });
  const seen = new Set<string>();
  const pared = sources.flatMap((source, index) => (isWhole.at(-1 - index) ? source : pare(source, seen)));
  const kept = merged(pared);

  // What people typed is the last to go.
  let excess = sum(kept, charsOf) - KEPT_CHARS_MAX;
  const dropped = new Set<Source>();
  for (const source of [...kept.filter(({ sort }) => sort !== "typed"), ...kept]) {
    if (excess <= 0) break;
    if (!dropped.has(source)) excess -= charsOf(source);
    dropped.add(source);
  }
  return kept.filter((source) => !dropped.has(source));
}

function charsOf({ text }: Source): number {
  return text.length + OVERHEAD_CHARS;
}

/** In pieces, so that the oldest can be dropped a little at a time. */
function pare(source: Source, seen: Set<string>): Source[] {
  const { sort, senderId, storedAs, text, isPared } = source;
  if (storedAs !== undefined) return [source];
  const isNew = (word: string): boolean =>
    !seen.has(`${sort}${senderId}${word}`) && Boolean(seen.add(`${sort}${senderId}${word}`));
  const words = isPared ? text.split("\n") : (text.match(WORD) ?? []);
  return words
    .filter((word) => word.length > 4 && word.length <= PARED_CHARS_MAX && IDENTIFIER.test(word) && isNew(word))
    .map((word) => ({ ...source, text: word, isPared: true }));
}

function merged(sources: readonly Source[]): Source[] {
  const all: Source[] = [];
  for (const source of sources) {
    const last = all.at(-1);
    const isSame = last?.sort === source.sort && last.label === source.label && last.senderId === source.senderId;
    if (isSame && last.isPared && source.isPared && last.text.length < PARED_CHARS_MAX)
      all[all.length - 1] = { ...last, text: `${last.text}\n${source.text}` };
    else all.push(source);
  }
  return all;
}
