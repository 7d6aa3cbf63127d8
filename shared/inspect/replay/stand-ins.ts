import { isRecord } from "../../base/options.ts";

/** Fields whose words are ours or the agent's code's, so that a person named "error" changes none of them. */
const OWN_WORDS = new Set(
  [
    "kind status role purpose state hook hooked verdict stored what scope cause topic sort on outcome delivery waitingFor",
    "tool version queue allowedTools callable channel mediaType type path trigger",
  ].flatMap((names) => names.split(" ")),
);
/** These hold a tool's own JSON, in which a name or a number may be anyone's id. */
const FOREIGN = new Set(["value", "payload"]);

/**
 * Replaces whole words, the longest first, also where JSON or a URL has spelt them in its own way. One that is found in
 * another letter case is replaced if `mayFold` says so.
 */
export function replacer(
  standIns: ReadonlyMap<string, string>,
  mayFold: (found: string) => boolean = () => false,
): (text: string) => string {
  const spelt = new Map(
    [...standIns].flatMap(([word, standIn]) => spellingsOf(word).map((each) => [each, standIn] as const)),
  );
  const words = [...spelt.keys()].filter((word) => word !== "").sort((a, b) => b.length - a.length);
  if (words.length === 0) return (text) => text;
  const whole = (word: string): string =>
    (/^[a-z\d]/i.test(word) ? "(?<=^|[^a-zA-Z\\d]|\\\\[nrt]|%[\\dA-F]{2})" : "") +
    word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") +
    (/[a-z\d]$/i.test(word) ? "(?![a-zA-Z\\d])" : "");
  const pattern = new RegExp(words.map(whole).join("|"), "gi");
  const folded = new Map([...spelt].map(([word, standIn]) => [word.toLowerCase(), standIn]));
  const standInOf = (found: string): string =>
    spelt.get(found) ?? (mayFold(found) ? folded.get(found.toLowerCase()) : undefined) ?? found;
  return (text) => text.replace(pattern, standInOf);
}

function spellingsOf(word: string): string[] {
  const json = JSON.stringify(word).slice(1, -1);
  const ascii = json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return [word, json, ascii, encodeURIComponent(word.toWellFormed())];
}

/** A copy in which each text has gone through `replace`. `special` may give a field's new value in its place. */
export function withTexts<Value>(
  value: Value,
  replace: (text: string) => string,
  special: (name: string, field: unknown) => { value: unknown } | undefined = () => undefined,
): Value {
  const foreign = (part: unknown): unknown => {
    if (typeof part === "string") return replace(part);
    if (typeof part === "number") {
      const text = replace(String(part));
      return Number.isNaN(Number(text)) ? text : Number(text);
    }
    if (Array.isArray(part)) return part.map(foreign);
    return isRecord(part) ? Object.fromEntries(Object.entries(part).map((pair) => pair.map(foreign))) : part;
  };
  const own = (part: unknown, name: string): unknown => {
    const given = part === undefined ? undefined : special(name, part);
    if (given !== undefined) return given.value;
    if (FOREIGN.has(name)) return foreign(part);
    if (typeof part === "string") return OWN_WORDS.has(name) ? part : replace(part);
    if (Array.isArray(part)) return part.map((item) => own(item, name));
    return isRecord(part)
      ? Object.fromEntries(Object.entries(part).map(([key, field]) => [key, own(field, key)]))
      : part;
  };
  return own(value, "") as Value;
}

/** Gives each value one stand-in, of a like shape so that a tool's schema still takes it. */
export class StandIns {
  readonly #given = new Map<string, string>();
  readonly #taken: Set<string>;
  #last = 0;

  /** No stand-in is a word that `text` has already. */
  constructor(text: string) {
    this.#taken = new Set([...(text.match(/[a-z\d]+/gi) ?? []), ...(text.match(/\b[a-z]{1,7}-\d+/g) ?? [])]);
  }

  of(value: string, noun: string): string {
    let standIn = this.#given.get(value);
    while (standIn === undefined) {
      const made = shaped(value, noun, ++this.#last);
      if (!this.#taken.has(made.replace(/^[+-]|@.*/g, ""))) standIn = made;
    }
    this.#given.set(value, standIn).set(standIn, standIn);
    return standIn;
  }

  known(value: string): string | undefined {
    return this.#given.get(value);
  }
}

function shaped(value: string, noun: string, number: number): string {
  if (/^[^\s@]+@[^\s@]+$/.test(value)) return `${noun}-${number}@example.com`;
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value))
    return `00000000-0000-4000-8000-${String(number).padStart(12, "0")}`;
  if (/^[\da-f]{32}$/.test(value)) return String(number).padStart(32, "0");
  const [, sign, digits] = /^([+-]?)(\d+)$/.exec(value) ?? [];
  if (digits !== undefined) return `${sign}1${String(number).padStart(Math.max(4, digits.length) - 1, "0")}`;
  if (/^[A-Z][A-Z\d]{7,}$/.test(value)) return value[0] + String(number).padStart(value.length - 1, "0");
  return `${noun}-${number}`;
}
