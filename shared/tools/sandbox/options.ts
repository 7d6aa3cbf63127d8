// Checked by hand, since loading zod would more than double the time that each thread takes to start.

export interface Options {
  sheet?: string;
  delimiter?: string;
  skip?: number;
  header?: boolean;
  raw?: boolean;
  columns?: string[];
}

const isText = (value: unknown): value is string => typeof value === "string";
const isBoolean = (value: unknown): boolean => typeof value === "boolean";

const RULES: Record<keyof Options, [expected: string, holds: (value: unknown) => boolean]> = {
  sheet: ["a sheet's name", isText],
  delimiter: ["one character, such as a comma", (value) => isText(value) && /^[^"\r\n]$/.test(value)],
  skip: ["a number of rows", (value) => Number.isInteger(value) && Number(value) >= 0],
  header: ["true or false", isBoolean],
  raw: ["true or false", isBoolean],
  columns: ["an array of names", (value) => Array.isArray(value) && value.every(isText)],
};

export const readOptions = (input: unknown): Options =>
  optionsOf(input, ["sheet", "delimiter", "skip", "header", "raw"]);
export const writeOptions = (input: unknown): Options => optionsOf(input, ["delimiter", "columns"]);

export function textOf(input: unknown, what = "A file's name"): string {
  if (isText(input)) return input;
  throw new Error(`${what} must be a string.`);
}

function optionsOf(input: unknown, keys: (keyof Options)[]): Options {
  const known = `The options are {${keys.join(", ")}}.`;
  if (typeof input !== "object" || input === null) throw new Error(`Options must be an object. ${known}`);
  for (const [given, value] of Object.entries(input)) {
    const key = keys.find((each) => each === given);
    if (key === undefined) throw new Error(`There is no option "${given}". ${known}`);
    const [expected, holds] = RULES[key];
    if (!holds(value)) throw new Error(`The option ${key} must be ${expected}.`);
  }
  return input;
}
