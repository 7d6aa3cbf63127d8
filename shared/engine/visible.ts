import {
  BLANK_LINE,
  type Find,
  finder,
  isCited,
  isExample,
  isMentioned,
  LINE_END,
  LINE_START,
  QUOTING,
  quotingIn,
  type Span,
  surroundings,
} from "./markup/quoting.ts";
import { BARE_CALL, BLOCKS, type Block, HARMONY, HARMONY_END, ROLE, TOKEN, UNFINISHED } from "./markup/tags.ts";

/** A reply's text, with the model's own markup taken out. */
export interface Parted {
  /** All that is for people. */
  text: string;
  /** The part of it that comes before any call. What follows a call may speak of it as done. */
  lead: string;
  /** The calls that are written in it, each as it stands. */
  written: string[];
  /** Its prose treats a call as an example, or as done. */
  isDoubtful: boolean;
}

export function withoutMarkup(text: string, isTool: (name: string) => boolean = () => false): Parted {
  return new Scan(text, isTool, false).run();
}

/** What may be shown of a reply that is still being written. Whatever could yet turn out to be markup is held back. */
export function visibleSoFar(text: string): string {
  const { lead } = new Scan(text, () => true, true).run();
  const tail = lead.slice(-TAIL_CHARS);
  return lead.slice(0, lead.length - (UNFINISHED.exec(tail)?.[0].length ?? 0)).trimEnd();
}

const TAIL_CHARS = 256;
/** Prose that shows a call, or asks leave for it. */
const OFFERED =
  /\b(?:example|would|like this|(?:shall|should|may) I|(?:will|can) ?not|won't)\b[^\n]*[:?]\s*$|[?？]\s*$/i;
const LAST_TOKEN = new RegExp(String.raw`(?<=\S)(?:${TOKEN.source})\s*$`, "i");

const whole = ({ source }: RegExp): RegExp => new RegExp(`^(?:${source})$`, "i");
const anyOf = (patterns: (RegExp | undefined)[]): string => patterns.flatMap((each) => each?.source ?? []).join("|");

const TAGS = BLOCKS.map((block) => ({ block, opens: whole(block.opens), closes: block.closes && whole(block.closes) }));
const REASONING_END = new RegExp(anyOf(BLOCKS.map(({ kind, closes }) => (kind === "call" ? undefined : closes))), "gi");
const MARKS = Object.entries({
  quoting: QUOTING,
  tag: anyOf(BLOCKS.flatMap(({ opens, closes }) => [opens, closes])),
  harmony: HARMONY.source,
  role: ROLE.source,
  token: TOKEN.source,
  bare: `${LINE_START}(?:${BARE_CALL.source})`,
})
  .map(([name, source]) => `(?<${name}>${source})`)
  .join("|");

/** One pass from left to right. Each rule returns the place at which the pass goes on. */
class Scan {
  readonly #text: string;
  readonly #isTool: (name: string) => boolean;
  readonly #isPartial: boolean;
  readonly #find: Find;
  /** The prose before each call, and after the last. */
  #prose: string[][] = [[]];
  #written: string[] = [];
  #isDoubtful = false;
  #hasReasoned = false;
  #hasFinal = false;
  #keptTo = 0;

  constructor(text: string, isTool: (name: string) => boolean, isPartial: boolean) {
    // A server that drops Harmony's tokens leaves the words between them.
    this.#text = text.replace(/^\s*analysis.*?assistantfinal/s, "");
    this.#isTool = isTool;
    this.#isPartial = isPartial;
    this.#find = finder(this.#text);
  }

  run(): Parted {
    const [text, marks] = [this.#text, new RegExp(MARKS, "gi")];
    const endOfQuoting = quotingIn(text, this.#find);
    // The token that ends the turn is no part of a quotation or of code that lasts to the end.
    const lastTokenAt = text.length - (LAST_TOKEN.exec(text.slice(-TAIL_CHARS))?.[0].length ?? 0);
    for (let match = marks.exec(text); match; match = marks.exec(text)) {
      const [span, { quoting, tag, harmony, role, token } = {}] = [
        { from: match.index, to: marks.lastIndex },
        match.groups,
      ];
      if (quoting) marks.lastIndex = Math.max(span.to, Math.min(endOfQuoting(span), lastTokenAt));
      else if (tag) marks.lastIndex = this.#tag(tag, span);
      else if (harmony) marks.lastIndex = this.#harmony(harmony, span);
      else if (role) marks.lastIndex = this.#role(role, span);
      else if (token) marks.lastIndex = this.#token(token, span);
      else marks.lastIndex = this.#bareCall(match[0], span);
    }
    this.#drop(text.length, text.length);
    const prose = this.#prose.map((pieces) => pieces.join("").trim());
    return {
      text: prose.filter(Boolean).join("\n\n"),
      lead: prose[0] ?? "",
      written: this.#written,
      isDoubtful: this.#isDoubtful || (prose.length > 1 && prose.at(-1) !== ""),
    };
  }

  #tag(tag: string, span: Span): number {
    const opened = TAGS.find(({ opens }) => opens.test(tag));
    if (opened !== undefined) return this.#block(opened.block, span);
    if (isMentioned(this.#text, span)) return span.to;
    const isReasoning = TAGS.some(({ block, closes }) => block.kind === "reasoning" && closes?.test(tag));
    const isStray = this.#hasReasoned && this.#isLast(span);
    // Some chat templates write the opening tag themselves, and only the closing one comes back.
    return isReasoning && !isStray ? this.#startOver(span.to) : this.#drop(span.from, span.to);
  }

  #block(block: Block, open: Span): number {
    const [text, isCall] = [this.#text, block.kind === "call"];
    const [close, lineEnd] = [this.#closeOf(block, open), this.#find(LINE_END, open.to)];
    const { isQuoted, isNamed, isIntroduced, isAttached } = surroundings(text, open);
    const hasPayload = isCall && /^\s*[{[<]|^[\w.-]+[{[<]/.test(text.slice(open.to, open.to + 120));
    if (close !== undefined && close.from < (lineEnd?.from ?? text.length)) {
      if (isExample(text, open, close, isCall)) return text[open.to] === " " ? open.to : close.to;
    } else if (isQuoted || isNamed || (isAttached && !isCall && close === undefined && !this.#isPartial)) {
      return open.to;
    } else if (!hasPayload && isMentioned(text, open)) {
      const isWord = close === undefined ? !this.#isPartial || lineEnd !== undefined : isMentioned(text, close);
      if (isWord || (isIntroduced && /[ ,.]/.test(text.charAt(open.to)))) return open.to;
    }
    if (!isCall) {
      this.#hasReasoned = true;
      return this.#drop(open.from, close?.to ?? text.length);
    }
    this.#isDoubtful ||=
      isIntroduced ||
      OFFERED.test(
        text
          .slice(Math.max(0, open.from - TAIL_CHARS), open.from)
          .split(REASONING_END)
          .at(-1) ?? "",
      );
    return this.#call({ from: open.from, to: close?.to ?? this.#paragraphEnd(open) });
  }

  #closeOf({ kind, closes }: Block, open: Span): Span | undefined {
    let own = closes && this.#find(closes, open.to);
    // Reasoning may be about the tag that will end it.
    while (closes && own && isCited(this.#text, own, this.#isPartial)) own = this.#find(closes, own.to);
    return own ?? (kind === "reasoning" && !this.#isPartial ? this.#find(REASONING_END, open.to) : undefined);
  }

  #harmony(head: string, span: Span): number {
    const is = surroundings(this.#text, span);
    const isWhole = /<\|message\|>$/i.test(head);
    if (isWhole ? is.isQuoted || is.isIntroduced : isMentioned(this.#text, span)) return span.to;
    if (!isWhole && this.#isPartial) return this.#drop(span.from, this.#text.length);
    const end = this.#find(HARMONY_END, span.to)?.from ?? this.#text.length;
    const [channel, tool] = [/<\|channel\|>(\w+)/i.exec(head)?.[1], /to=([\w.-]+)/.exec(head)?.[1]];
    if (tool !== undefined) return this.#call({ from: span.from, to: end }, tool + this.#text.slice(span.to, end));
    if (channel === undefined) return this.#role(head.replace(/\|>(?=<|$)/, "|>assistant"), span);
    if (channel.toLowerCase() !== "final") return this.#drop(span.from, end);
    if (this.#hasFinal || this.#written.length > 0) return this.#drop(span.from, span.to);
    this.#hasFinal = true;
    return this.#startOver(span.to);
  }

  /** A model that is not stopped goes on to write the other side's turn. */
  #role(head: string, span: Span): number {
    if (isMentioned(this.#text, span)) return span.to;
    return this.#drop(span.from, /assistant|model/i.test(head) ? span.to : this.#text.length);
  }

  #token(token: string, span: Span): number {
    const isHtml = token.toLowerCase() === "</s>" && (!this.#isLast(span) || /<s>/i.test(this.#text));
    // GLM puts these around a result, in the middle of its sentence.
    const isText = isHtml || (/_of_box/i.test(token) ? isCited : isMentioned)(this.#text, span);
    return isText ? span.to : this.#drop(span.from, span.to);
  }

  #bareCall(start: string, span: Span): number {
    const [, inJson, inPython] = BARE_CALL.exec(start) ?? [];
    if (!this.#isTool(inJson ?? inPython ?? start.slice(1, -1))) return span.to;
    const to = this.#call({ from: span.from, to: this.#paragraphEnd(span) });
    this.#isDoubtful ||= this.#written.length === 1 && this.#prose[0]?.some((piece) => piece.trim() !== "") === true;
    return to;
  }

  #call({ from, to }: Span, written = this.#text.slice(from, to)): number {
    this.#drop(from, to);
    this.#written.push(written);
    this.#prose.push([]);
    return to;
  }

  /** All so far was reasoning. */
  #startOver(at: number): number {
    [this.#prose, this.#written, this.#isDoubtful, this.#hasReasoned, this.#keptTo] = [[[]], [], false, true, at];
    return at;
  }

  /** Keeps the text up to `from`, and leaves no double space or empty line where something was taken out. */
  #drop(from: number, to: number): number {
    const [pieces = [], piece] = [this.#prose.at(-1), this.#text.slice(this.#keptTo, from)];
    const last = pieces.at(-1)?.at(-1);
    const kept = piece.replace(last === "\n" ? /^\s+/ : last === " " ? /^ +/ : /^/, "");
    if (kept !== "") pieces.push(kept);
    this.#keptTo = to;
    return to;
  }

  #paragraphEnd({ to }: Span): number {
    return this.#find(BLANK_LINE, to + 1)?.from ?? this.#text.length;
  }

  #isLast({ to }: Span): boolean {
    return /^\s*(?:(?:<\/s>|<\|\w+\|>)\s*)?$/.test(this.#text.slice(to, to + 80)) && this.#text.length <= to + 80;
  }
}
