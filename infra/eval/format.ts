import * as z from "zod";

// The file of cases, version 1. docs/guides/evals.md describes it.

export const REPEATS_MAX = 100;

/** Under these keys stand the user's own values, of which the format knows nothing. */
export const FREE_FORM = ["input", "output", "claims", "result"];
export const NUMBERS = ["version", "repeats", "threshold", "maxTokens"];

const Text = z.string().regex(/\S/, "is empty. Give it some text, or leave it out");
const Fields = z.record(z.string(), z.unknown());

/** A list of one may be written as that one. */
function oneOrMore<Item extends z.ZodType>(item: Item) {
  return z.preprocess(
    (value) => (value === undefined || Array.isArray(value) ? value : [value]),
    z.array(item).min(1, "is an empty list. Add an entry, or leave it out"),
  );
}

/** An object that has only `key` may be written as that text. */
function short<Shape extends z.ZodType>(key: string, shape: Shape) {
  return z.preprocess((value) => (typeof value === "string" ? { [key]: value } : value), shape);
}

const Pattern = Text.refine((source) => {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}, "is not a regular expression. Escape ( [ * + ? with a backslash, or use contains");

const CallPattern = short("tool", z.strictObject({ tool: Text, input: Fields.optional() }));
export type CallPattern = z.infer<typeof CallPattern>;

const Stub = short(
  "result",
  z
    .strictObject({ input: Fields.optional(), result: z.unknown().optional(), error: Text.optional() })
    .refine((stub) => "result" in stub !== "error" in stub, 'needs either "result" or "error"'),
);
export type Stub = z.infer<typeof Stub>;

const Files = oneOrMore(Text).optional();
const Message = short("text", z.strictObject({ text: Text, files: Files }));

const Checks = z
  .strictObject({
    calls: oneOrMore(CallPattern).optional(),
    callsInAnyOrder: oneOrMore(CallPattern).optional(),
    neverCalls: oneOrMore(CallPattern).optional(),
    approval: z.boolean().optional(),
    contains: oneOrMore(Text).optional(),
    excludes: oneOrMore(Text).optional(),
    matches: oneOrMore(Pattern).optional(),
    output: Fields.optional(),
    rubric: oneOrMore(Text).optional(),
  })
  .refine((checks) => Object.keys(checks).length > 0, "has no check. Add one, such as contains or calls");
export type Checks = z.infer<typeof Checks>;

const Person = short(
  "id",
  z.strictObject({
    id: Text.optional(),
    claims: Fields.optional(),
    owner: z.boolean().optional(),
    timezone: Text.optional(),
  }),
);

/** What the file says for all its cases, and a case for itself. */
const SHARED = {
  repeats: z.int().min(1).max(REPEATS_MAX).optional(),
  person: Person.optional(),
  stubs: z.record(z.string(), oneOrMore(Stub)).optional(),
  real: oneOrMore(Text).optional(),
  approvals: z.enum(["approve", "deny"]).optional(),
};

const WrittenCase = z
  .strictObject({
    name: Text,
    message: Text.optional(),
    files: Files,
    messages: oneOrMore(Message).optional(),
    ...SHARED,
    expect: Checks,
  })
  .refine((given) => "message" in given !== "messages" in given, 'needs either "message" or "messages"')
  .refine((given) => !(given.files && given.messages), 'has "files" beside "messages". Put them in one of those');
export type WrittenCase = z.infer<typeof WrittenCase>;

const Judge = short(
  "id",
  z.strictObject({
    id: Text,
    provider: Text.optional(),
    baseUrl: Text.optional(),
    keyName: Text.optional(),
    prices: z.strictObject({ input: z.number(), output: z.number() }).optional(),
  }),
);

export const WrittenSuite = z.strictObject({
  version: z.literal(1, "must be 1, which is the format that this release reads. Write version: 1, with no quotes"),
  threshold: z.number().min(0).max(1).optional(),
  maxTokens: z.int().min(1).optional(),
  judge: Judge.optional(),
  ...SHARED,
  cases: z.array(WrittenCase).min(1, "is an empty list. Add a case"),
});
export type WrittenSuite = z.infer<typeof WrittenSuite>;
