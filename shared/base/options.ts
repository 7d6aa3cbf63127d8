import { inspect } from "node:util";
import distance from "damerau-levenshtein";
import { WakeloopError } from "./errors.ts";

/** What one option must be. `expected` finishes the sentence "It must be …". */
export interface Rule {
  expected: string;
  test(value: unknown): boolean;
  optional?: boolean;
}

/** Options are checked at run time because `agent.ts` is loaded without a type check. */
export function checkOptions<Options>(
  owner: string,
  options: Options,
  rules: Record<keyof NonNullable<Options>, Rule>,
): void {
  if (!isRecord(options)) throw badOption(owner, `it takes an object of options, not ${show(options)}.`);
  checkNames(owner, options, Object.keys(rules));
  for (const [name, rule] of Object.entries<Rule>(rules)) {
    const value = options[name];
    if (value === undefined ? rule.optional : rule.test(value)) continue;
    // A string given for a secret is likely to be the secret itself.
    const found = value === undefined ? "missing" : rule.expected.includes("secret(") ? "not valid" : show(value);
    throw badOption(owner, `"${name}" is ${found}. It must be ${rule.expected}.`);
  }
}

export function checkNames(owner: string, options: object, names: string[]): void {
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  const near = nearest(unknown, names);
  const guess = near === undefined ? "" : ` Did you mean "${near}"?`;
  throw badOption(owner, `there is no option "${unknown}".${guess} The options are ${names.join(", ")}.`);
}

/** The name that is a slip or two away, or else the one that `given` is a part of, as "timeout" is. */
export function nearest(given: string, names: string[]): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");
  // The work grows with the square of its length.
  const word = plain(given).slice(0, 100);
  const [best] = names
    .map((name) => ({ name, slips: distance(word, plain(name)).steps }))
    .sort((a, b) => a.slips - b.slips);
  if (best !== undefined && best.slips <= Math.max(1, word.length / 3)) return best.name;
  return word.length < 3 ? undefined : names.find((name) => plain(name).includes(word));
}

export function badOption(owner: string, problem: string): WakeloopError {
  return new WakeloopError("E_DEFINITION", `${owner}: ${problem}`);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Number.POSITIVE_INFINITY });
}

export const aString: Rule = { expected: "a string", test: (value) => typeof value === "string" };
export const aBoolean: Rule = { expected: "true or false", test: (value) => typeof value === "boolean" };
export const aFunction: Rule = { expected: "a function", test: (value) => typeof value === "function" };
export const anObject: Rule = { expected: "an object", test: isRecord };
export const someText: Rule = matching(/\S/, "text that is not empty");

export function optional(rule: Rule): Rule {
  return { ...rule, optional: true };
}

export function matching(pattern: RegExp, expected: string): Rule {
  return { expected, test: (value) => typeof value === "string" && pattern.test(value) };
}

export function oneOf(...choices: string[]): Rule {
  const expected = choices.map((choice) => `"${choice}"`).join(" or ");
  return { expected, test: (value) => typeof value === "string" && choices.includes(value) };
}

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): Rule {
  return {
    expected: `a whole number, ${max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`}`,
    test: (value) => typeof value === "number" && Number.isInteger(value) && value >= min && value <= max,
  };
}

export function listOf(test: Rule["test"], expected: string): Rule {
  return { expected, test: (value) => Array.isArray(value) && value.every(test) };
}

export function recordOf(test: Rule["test"], expected: string): Rule {
  return { expected, test: (value) => isRecord(value) && Object.values(value).every(test) };
}

export function positiveNumber(max: number): Rule {
  return {
    expected: `a number above 0 and up to ${max}`,
    test: (value) => typeof value === "number" && value > 0 && value <= max,
  };
}
