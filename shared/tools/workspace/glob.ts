import picomatch from "picomatch";

/** Without `debug`, a glob that cannot be compiled would match nothing, and so hide nothing. */
const OPTIONS = { dot: true, nocase: true, flags: "is", posix: true, debug: true };

/** picomatch reads a range as a class of characters, which is right only between two single ones. */
const WIDE_RANGE = /\{(?!\w\.\.\w\})-?\w+\.\.-?\w+(\.\.\w+)?\}/;

/** Braces that hold no others, unless those are escaped or a range. */
const INNERMOST = /(?<!\\)\{(?!\w\.\.\w\})((?:\\.|\{\w\.\.\w\}|[^{}\\])*)\}/s;
const CHOICES_MAX = 256;

/** Matches a path that has the glob's names in it at any depth, and so all that a matching folder holds. */
export function globToRegExp(glob: string): RegExp {
  const advice = 'Check its brackets, and list choices as in "{8,9,10}".';
  if (WIDE_RANGE.test(glob)) throw new Error(`The glob "${glob}" has a range that is too wide. ${advice}`);
  const forms = choicesOf(glob).flatMap((choice) => {
    // Within a name, picomatch would take "**" for "*".
    const names = choice.replace(/^\.?\/|\/$/g, "").replace(/(?<=[^/*\\])\*{2,}|(?<!\\)\*{2,}(?=[^/*])/g, "{*,*/**/*}");
    // Folders such as (auth) and [...slug] are names, so brackets are tried both as a class and as themselves.
    return [escaped(names, /[()|+"]/), escaped(names, /[()|+"[\]]/)];
  });
  try {
    const patterns = [...new Set(forms)].flatMap((form) => [`**/${form}`, `**/${form}/**`]);
    return new RegExp(patterns.map((pattern) => picomatch.makeRe(pattern, OPTIONS).source).join("|"), OPTIONS.flags);
  } catch {
    throw new Error(`The glob "${glob}" is not valid. ${advice}`);
  }
}

/** picomatch does not expand braces, so inside them it would not see that a "**" or a "/" is at the glob's edge. */
function choicesOf(glob: string): string[] {
  const globs = new Set([glob]);
  for (const each of globs) {
    const found = INNERMOST.exec(each);
    if (found === null) continue;
    const { 0: whole, 1: inside = "", index } = found;
    const choices = inside.split(/(?<!\\),(?![^[]*\])/);
    // One choice may as well be a name, as in {{project}}.
    if (choices.length === 1) choices.push(`\\{${inside}\\}`);
    globs.delete(each);
    for (const choice of choices) globs.add(each.slice(0, index) + choice + each.slice(index + whole.length));
    if (globs.size > CHOICES_MAX) throw new Error(`The glob "${glob}" has over ${CHOICES_MAX} choices. Use fewer.`);
  }
  return [...globs];
}

function escaped(glob: string, special: RegExp): string {
  return glob.replace(/\\?./gs, (token) => (token.length === 1 && special.test(token) ? `\\${token}` : token));
}
