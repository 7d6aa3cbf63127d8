import { personOf } from "../../../agent/people.ts";
import { type Leaf, linesOf } from "../../../base/field-paths.ts";
import { folded } from "../../../base/text/whole-value.ts";
import { turnConfig } from "../../../engine/config.ts";
import type { Source } from "../../../engine/provenance/source.ts";
import { readable, sourcesIn } from "../../../engine/provenance/sources.ts";
import { entriesOf, type SessionState, turnOf } from "../../../engine/state.ts";
import { readOutcome } from "../../../storage/claims.ts";
import type { SessionRef } from "../../../storage/keys.ts";
import { readPaged } from "../../../storage/paged-output.ts";
import type { StepDeps } from "../deps.ts";
import { holds, isShort } from "./match.ts";

/** How much stored output is searched, the latest first. It is counted apart for sources that vouch and those that do not. */
const STORED = { chars: 8 * 1024 * 1024, outputs: 32 };

/** Mail addresses in one string are traced one by one. */
const ADDRESSES_MAX = 20;
const MAIL = /^[^\s@]+@[^\s@]+$/;

/** Finds where values came from, in one state of one session. */
export class Tracer {
  /** Whose turn it is. */
  readonly personId: string;
  readonly #deps: StepDeps;
  readonly #ref: SessionRef;
  readonly #sources: Source[];
  readonly #isForPerson: (source: Source) => boolean;
  readonly #stored = new Map<boolean, Promise<Map<Source, string>>>();
  readonly #folded = new Map<Source, string>();

  constructor(deps: StepDeps, ref: SessionRef, state: SessionState) {
    const { people } = deps.agent;
    const { sender } = turnOf(state).origin;
    const person = personOf(people, sender.id, sender);
    [this.#deps, this.#ref, this.personId] = [deps, ref, person.id];
    this.#sources = [
      { sort: "typed", label: "the instructions", text: turnConfig(deps.agent, state).instructions },
      { sort: "typed", label: "who the person is", text: [person.id, ...linesOf(person.claims)].join("\n") },
      ...(state.sources ?? []),
      ...sourcesIn(entriesOf(state)),
    ];
    this.#isForPerson = ({ senderId }) => senderId === undefined || personOf(people, senderId).id === person.id;
  }

  /** The label of a source that vouches for it. */
  async trusted(leaf: Leaf, tool: string): Promise<string | undefined> {
    const addresses = String(leaf.value).split(/[,;] ?/, ADDRESSES_MAX + 1);
    if (addresses.length > 1 && addresses.length <= ADDRESSES_MAX && addresses.every((each) => MAIL.test(each))) {
      const labels = await Promise.all(addresses.map((value) => this.trusted({ ...leaf, value }, tool)));
      return labels.every(Boolean) ? labels[0] : undefined;
    }
    // A tool may keep what it is given, and hand it back later as a fact.
    const writtenAt = this.#sources.findIndex(
      (source) => source.sort === "written" && this.#repeats(source, leaf, tool),
    );
    const vouching = this.#sources.filter(
      (source, at) =>
        this.#isForPerson(source) &&
        (source.sort === "typed" || (source.sort === "result" && (writtenAt === -1 || at < writtenAt))),
    );
    return (await this.#find(vouching, true, (source, text) => holds(source, text, leaf, tool)))?.label;
  }

  /** For a value that none vouches for, in words that follow its name. */
  async whyNot(leaf: Leaf, tool: string): Promise<string> {
    const isHeld = (source: Source, text: string): boolean => holds(source, text, leaf, tool);
    const results = this.#sources.filter((source) => source.sort === "result" && this.#isForPerson(source));
    const echo = await this.#find(results, true, isHeld);
    if (echo) return `is in ${echo.label}, but only after the model had itself given it to a tool`;
    const others = this.#sources.filter(
      (source) => source.sort === "outside" || (source.sort === "typed" && !this.#isForPerson(source)),
    );
    const [wanted, isByChance] = [String(leaf.value), isShort(leaf.value)];
    const mentions = (each: Source, text: string): boolean =>
      (!isByChance && text.includes(wanted)) || isHeld(each, text);
    const source = await this.#find(others, false, mentions);
    if (source) return `appears only in ${source.label}`;
    return isByChance
      ? "is too short to trace, unless a trusted source says what it is"
      : "does not appear, as a whole, in anything that is trusted";
  }

  /** The earliest, unless that would take stored output and another does not. */
  async #find(
    among: Source[],
    isTrusted: boolean,
    test: (source: Source, text: string) => boolean,
  ): Promise<Source | undefined> {
    const inline = among.find((source) => test(source, source.text));
    const earlier = among.slice(0, inline && !isTrusted ? among.indexOf(inline) : undefined);
    if ((inline && isTrusted) || !earlier.some(({ storedAs }) => storedAs)) return inline;
    if (!this.#stored.has(isTrusted)) this.#stored.set(isTrusted, this.#load(isTrusted));
    const texts = await this.#stored.get(isTrusted);
    return earlier.find((source) => test(source, texts?.get(source) ?? "")) ?? inline;
  }

  async #load(isTrusted: boolean): Promise<Map<Source, string>> {
    const { ports } = this.#deps;
    const sources = this.#sources.filter(({ sort, storedAs }) => storedAs && (sort === "result") === isTrusted);
    const latest = sources.slice(-STORED.outputs).reverse();
    const outcomes = await Promise.all(latest.map(({ storedAs = "" }) => readOutcome(ports, this.#ref, storedAs)));
    const texts = new Map<Source, string>();
    let charsLeft = STORED.chars;
    for (const [index, source] of latest.entries()) {
      const { results, chunks, closing } = outcomes[index] ?? {};
      const parts = closing ? [closing.text] : [];
      for (const output of [results, chunks].filter((each) => each !== undefined)) {
        const sections =
          charsLeft > 0 ? await readPaged(ports.blobs, output, 0, Math.min(output.chars, charsLeft)) : [];
        charsLeft -= output.chars;
        // Half a value would vouch for half a word.
        for (const { text, ends } of sections) parts.push(ends ? text : text.slice(0, text.lastIndexOf("\n") + 1));
      }
      texts.set(source, parts.map(readable).join("\n"));
    }
    return texts;
  }

  #repeats(source: Source, leaf: Leaf, tool: string): boolean {
    if (isShort(leaf.value)) return holds(source, source.text, leaf, tool);
    if (!this.#folded.has(source)) this.#folded.set(source, folded(source.text));
    return this.#folded.get(source)?.includes(folded(String(leaf.value))) === true;
  }
}
