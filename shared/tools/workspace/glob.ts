import { expand } from "brace-expansion";
import picomatch from "picomatch";

/** Without `debug`, a glob that cannot be compiled would match nothing, and so hide nothing. */
const OPTIONS = { dot: true, nocase: true, flags: "is", posix: true, debug: true };
const CHOICES_MAX = 256;

/** Matches a path that has the glob's names in it at any depth, and so all that a matching folder holds. */
export function globToRegExp(glob: string): RegExp {
  // Inside braces, picomatch would not see that a "**" or a "/" is at the glob's edge.
  const choices = expand(forExpansion(glob), { max: CHOICES_MAX + 1 });
  if (choices.length > CHOICES_MAX) throw new Error(`The glob "${glob}" has over ${CHOICES_MAX} choices. Use fewer.`);
  const forms = choices.flatMap((choice) => {
    // Within a name, picomatch would take "**" for "*".
    const names = choice.replace(/^\.?\/|\/$/g, "").replace(/(?<=[^/*\\])\*{2,}|(?<!\\)\*{2,}(?=[^/*])/g, "{*,*/**/*}");
    // Folders such as (auth) and [...slug] are names, so brackets are tried both as a class and as themselves.
    return [escaped(names, /[()|+"]/), escaped(names, /[()|+"[\]]/)];
  });
  try {
    const patterns = [...new Set(forms)].flatMap((form) => [`**/${form}`, `**/${form}/**`]);
    return new RegExp(patterns.map((pattern) => picomatch.makeRe(pattern, OPTIONS).source).join("|"), OPTIONS.flags);
  } catch {
    throw new Error(`The glob "${glob}" is not valid. Check its brackets and braces.`);
  }
}

/** Like a shell, `expand` uses up escapes, splits a class at a comma, and leaves one choice, or any after "$", unexpanded. */
function forExpansion(glob: string): string {
  return glob
    .replace(/\\[\\{},.]/g, "\\\\$&")
    .replace(/\[[^\]]*\]/g, (members) => escaped(members, /,/))
    .replace(/(?<!\\)\{((?:(?!\.\.)[^{},\\])+)\}/g, "{$1,\\{$1\\}}")
    .replace(/\\?\$(?=\{)/g, "{$&,$&}");
}

function escaped(glob: string, special: RegExp): string {
  return glob.replace(/\\?./gs, (token) => (token.length === 1 && special.test(token) ? `\\${token}` : token));
}
