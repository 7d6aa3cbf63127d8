import { WakeloopError } from "../../shared/base/errors.ts";

// `.env` has no standard. Libraries skip what they cannot parse and cut a value at `#`, with no word of either.

const IGNORED = /^(?:#|;|\/\/|export\s+\w+$|$)/;
/** As a shell, cmd, PowerShell or YAML has it. The end of wrapped Base64, such as `QQ==`, is none. */
const ASSIGNMENT = /^(?:(?:export|set)\s+|\$env:)?([\w.-]+)(?:\s*=(?!=$)|:(?=\s))/i;
const COMMENT = /\s#/;
const QUOTE = /^["'`“”„‘’‚]/;
/** Word processors and phones curl quotes, and not always both of a pair. */
const QUOTED = /^(?:"((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`|["“”„]([^"“”\n]*)["“”]|['‘’‚]([^'‘’\n]*)['‘’])/s;
const PEM = /^-----BEGIN [A-Z\d ]+-----\n[\w\s+/=:,-]*?\n-----END [A-Z\d ]+-----/;
const REFERENCE = /\$(?:\{(\w+)(?::-([^{}$]*))?\}|[{(]|([A-Z_][A-Z\d_]+)\b)/g;

const QUOTE_IT = "Put the value in single quotes, or in backticks if it holds one.";

type Variables = Record<string, string>;
type Refuse = (problem: string) => never;

/** The variables of a `.env`. An error names the line and the variable, and never holds a value. */
export function parseEnv(text: string, file: string, outer: Partial<Variables> = {}): Variables {
  const variables = new Map<string, string>();
  const lookUp = (name: string): string | undefined => (Object.hasOwn(outer, name) ? outer[name] : variables.get(name));
  const source = `${text.replace(/\r\n?/g, "\n")}\n`;
  let [at, number, previous] = [0, 1, ""];
  const refuse: Refuse = (problem) => {
    throw new WakeloopError("E_ENV_FILE", `${file}, line ${number}: ${problem}`);
  };

  while (at < source.length) {
    let end = source.indexOf("\n", at);
    const line = source.slice(at, end).trimStart();
    if (line.includes("\0"))
      refuse("it is in another encoding than the rest. Write it again, and save the file as UTF-8.");
    if (!IGNORED.test(line.trimEnd())) {
      const [start = "", name] = ASSIGNMENT.exec(line) ?? [];
      if (name === undefined) {
        const hint = previous && ` If it is more of ${previous}, join the lines or put that whole value in quotes.`;
        refuse(`it is not NAME=value. Mend it, or begin it with #.${hint}`);
      }
      const from = end - line.length + start.length;
      const { value, length } = readValue(source.slice(from), lookUp, (problem) => refuse(`${name} ${problem}`));
      const earlier = variables.get(name) ?? "";
      if (earlier.trim() && value && earlier !== value)
        refuse(`${name} is set again, to another value. Remove one of the two.`);
      variables.set(name, value || earlier);
      [end, previous] = [source.indexOf("\n", from + length), name];
    }
    number += source.slice(at, end).split("\n").length;
    at = end + 1;
  }
  return Object.fromEntries(variables);
}

/** The value with which `rest` begins, and how much of `rest` it takes. */
function readValue(
  rest: string,
  lookUp: (name: string) => string | undefined,
  refuse: Refuse,
): { value: string; length: number } {
  const line = rest.slice(0, rest.indexOf("\n"));
  const space = line.length - line.trimStart().length;
  const written = rest.slice(space);
  const [pem] = PEM.exec(written) ?? [];
  if (pem !== undefined) return { value: pem, length: space + pem.length };

  if (!QUOTE.test(written)) {
    if (space > 0 && /^#[^\s#]/.test(written))
      refuse(`may be empty, or begin with #. Put the value in quotes, or a space after the # of a comment.`);
    const [bare = ""] = line.split(COMMENT, 1);
    return { value: expand(bare.trim(), lookUp, refuse), length: line.length };
  }

  const [quoted, double, ...others] = QUOTED.exec(written) ?? [];
  if (quoted === undefined) refuse(`has a quote that is not closed. Close it. ${QUOTE_IT}`);
  const [after = ""] = written.slice(quoted.length, written.indexOf("\n", quoted.length)).split(COMMENT, 1);
  if (after.trim()) refuse(`has a quote that is not closed, or text after the closing one. ${QUOTE_IT}`);
  const value = double === undefined ? others.join("") : expand(unescaped(double, refuse), lookUp, refuse);
  return { value, length: space + quoted.length };
}

/** Between double quotes, `\n`, `\r` and `\"` are escapes, unless other backslashes show that they may not be. */
function unescaped(text: string, refuse: Refuse): string {
  const isWindowsPath = /^[a-z]:\\/i.test(text);
  if (isWindowsPath || !/\\[nr"\\$]/.test(text)) return text;
  if (/\\[^nr"]/.test(text)) refuse(`has backslashes that may or may not be escapes. ${QUOTE_IT}`);
  return text.replaceAll("\\n", "\n").replaceAll("\\r", "\r").replaceAll('\\"', '"');
}

/** `${NAME}` is a variable. Any other `$` is itself, as in a password, unless it looks like a shell's. */
function expand(text: string, lookUp: (name: string) => string | undefined, refuse: Refuse): string {
  return text.replace(REFERENCE, (whole, braced?: string, fallback?: string, bare?: string) => {
    if (bare !== undefined && whole !== text && lookUp(bare) === undefined) return whole;
    const value = braced && (lookUp(braced) || (fallback ?? lookUp(braced)));
    const advice = `For a variable, write \${NAME} and set it first. For the text as it is, use single quotes.`;
    return value ?? refuse(`has a $ that may stand for a variable or a command. ${advice}`);
  });
}
