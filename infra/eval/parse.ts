import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  visit,
} from "yaml";
import type * as z from "zod";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { nearest } from "../../shared/base/options.ts";
import { abridge } from "../../shared/base/text/cut.ts";
import { FREE_FORM, NUMBERS, WrittenSuite } from "./format.ts";

export type Path = readonly PropertyKey[];
/** Throws an error that names the line and column of what is at `path`. */
export type Refuse = (path: Path, problem: string) => never;

const YES = /^(yes|on|true)$/i;
const NO = /^(no|off|false)$/i;
const KINDS: Record<string, string> = {
  string: "text",
  object: "a set of fields",
  record: "a set of fields",
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
};

export function parseSuite(typed: string, file: string): { written: WrittenSuite; document: Document; refuse: Refuse } {
  const [text, lineCounter] = [typed.replace(/\r\n?/g, "\n"), new LineCounter()];
  const document = parseDocument(text, { lineCounter, prettyErrors: false, schema: "core", merge: true });
  const refuseAt = (offset: number, problem: string): never => {
    const { line, col } = lineCounter.linePos(offset);
    throw new WakeloopError("E_EVAL_FILE", `${file}:${line}:${col}: ${problem}`);
  };
  const refuse: Refuse = (path, problem) => refuseAt(offsetOf(document, path), problem);

  const [flaw] = [...document.errors, ...document.warnings];
  if (flaw?.code === "MULTIPLE_DOCS") refuseAt(flaw.pos[0], 'a second document begins. Put all cases in one "cases".');
  if (flaw && text.includes(":\u00a0"))
    refuseAt(text.indexOf(":\u00a0") + 1, "this is a no-break space, as from a web page. Type a plain one.");
  if (flaw) refuseAt(flaw.pos[0], `${flaw.message}. Check the indentation, and put quotes round text with : # or !.`);
  visit(document, {
    Pair(_role, { key, value }) {
      if (value === null && isScalar(key))
        refuseAt(key.range?.[0] ?? 0, "YAML takes this for a field with no value. Put quotes round text with a comma.");
    },
    Scalar(role, scalar, ancestors) {
      if (scalar.type !== "PLAIN" || !scalar.source || scalar.source === "<<" || scalar.tag) return;
      const keys = ancestors.flatMap((node) => (isPair(node) ? String(node.key) : []));
      const [start = 0, end = 0] = scalar.range ?? [];
      if (role === "key") scalar.value = scalar.source;
      const problem =
        role === "key" ? undefined : (cutShort(scalar, text.slice(end, end + 40)) ?? settle(scalar, keys));
      if (problem !== undefined) refuseAt(start, problem);
    },
  });

  let value: unknown;
  try {
    value = document.toJS();
    JSON.stringify(value);
  } catch (error) {
    refuseAt(0, `an alias cannot be followed (${messageOf(error).split("\n")[0]}). Put quotes round text with *.`);
  }
  const { data, error } = WrittenSuite.safeParse(value, { reportInput: true, error: describe });
  if (data !== undefined) return { written: data, document, refuse };
  // A misspelt field is the cause of the one that is then missing, and a newer format of both.
  const issue = (error.issues.find(({ path, input }) => path[0] === "version" && input !== undefined) ??
    error.issues.find(({ code }) => code === "unrecognized_keys") ??
    error.issues[0]) as z.core.$ZodIssue;
  if (issue.code === "unrecognized_keys")
    return refuse([...issue.path, ...issue.keys.slice(0, 1)], `${issue.message}.`);
  const name = issue.path.findLast((key) => typeof key === "string");
  if (name === undefined) return refuse([], 'this is no file of cases. It needs "version: 1" and a list "cases".');
  const subject = name === "cases" && issue.path.length > 1 ? "this case" : `"${name}"`;
  return refuse(issue.path, `${subject} ${issue.message}.`);
}

export function unknownName(what: string, name: string, known: readonly string[]): string {
  const near = nearest(name, [...known]);
  const choices = abridge(known.join(", "), 150) || "none";
  return `there is no ${what} "${abridge(name, 30)}".${near ? ` Did you mean "${near}"?` : ""} The choices are ${choices}`;
}

/** YAML ends bare text at " #" and, between brackets, at a comma. */
function cutShort({ source = "" }: Scalar, after: string): string | undefined {
  const shown = abridge(source, 20);
  if (/^ +#(\S| \d)/.test(after))
    return `YAML drops what follows "${shown}" as a comment. Put quotes round the text, or the comment on its own line.`;
  if (/^,\d{3}(?!\d)/.test(after) && /\d$/.test(source))
    return `YAML ends "${shown}" at the comma. Put quotes round the text, or a space after the comma.`;
  return undefined;
}

/** Where the format wants text, a bare word is that text. Among the user's own values, one that reads two ways is refused. */
function settle(scalar: Scalar, keys: readonly string[]): string | undefined {
  const [{ source = "", value }, key = ""] = [scalar, keys.at(-1)];
  // The key under "stubs" is a tool's name, which may be any word.
  const fields = keys.filter((_, index) => keys[index - 1] !== "stubs");
  const truth = YES.test(source) || (NO.test(source) ? false : undefined);
  if (fields.includes("prices")) return undefined;
  if (fields.some((field) => FREE_FORM.includes(field))) {
    const isOdd =
      typeof value === "number" ? String(value) !== source : typeof value === "string" && truth !== undefined;
    if (!isOdd) return undefined;
    return `${source} can be read in two ways. Write "${source}" in quotes for the text, or else ${truth ?? value}.`;
  }
  if (fields.at(-1) === key && NUMBERS.includes(key)) return undefined;
  scalar.value = fields.at(-1) === key && ["approval", "owner"].includes(key) ? (truth ?? source) : source;
  return undefined;
}

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys":
      return unknownName("field", issue.keys[0] ?? "", Object.keys((issue.inst as z.ZodObject).shape));
    case "invalid_type": {
      const kind = KINDS[issue.expected] ?? issue.expected;
      if (issue.input === undefined) return `is missing. Add it, as ${kind}`;
      const hint = issue.expected === "string" && issue.input !== null ? ". Put quotes round text with : [ or {" : "";
      return `${issue.input === null ? "is empty, and " : ""}must be ${kind}${hint}`;
    }
    case "invalid_value":
      return `must be ${issue.values.join(" or ")}`;
    case "too_small":
      return `must be at least ${issue.minimum}`;
    case "too_big":
      return `must be at most ${issue.maximum}`;
    default:
      return undefined;
  }
}

/** As near as the file comes to `path`, which may lead through a short form or to a field that is missing. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    const place = pair?.key ?? (isSeq(node) && typeof key === "number" ? node.items[key] : undefined);
    if (!isNode(place)) continue;
    [node, offset] = [pair ? pair.value : place, place.range?.[0] ?? offset];
  }
  return offset;
}
