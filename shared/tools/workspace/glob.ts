import picomatch from "picomatch";

/** Without `debug`, a glob that cannot be compiled would match nothing, and so hide nothing. */
const OPTIONS = { dot: true, nocase: true, flags: "is", posix: true, debug: true };

/** picomatch reads a range as a class of characters, which is right only between two single ones. */
const WIDE_RANGE = /\{(?!\w\.\.\w\})-?\w+\.\.-?\w+(\.\.\w+)?\}/;

/** Matches a path that has the glob's names in it at any depth, and so all that a matching folder holds. */
export function globToRegExp(glob: string): RegExp {
  const names = glob.replace(/^\.?\/|\/$/g, "").replace(/(?<=^|\/)\*\*(?=[^/*])/g, "**/*");
  // Folders such as (auth) and [...slug] are names, so brackets are tried both as a class and as themselves.
  const forms = [escaped(names, /[()|+"]/), escaped(names, /[()|+"[\]]/)];
  const advice = 'Check its brackets, and list choices as in "{8,9,10}".';
  if (WIDE_RANGE.test(glob)) throw new Error(`The glob "${glob}" has a range that is too wide. ${advice}`);
  try {
    const patterns = [...new Set(forms)].flatMap((form) => [`**/${form}`, `**/${form}/**`]);
    return new RegExp(patterns.map((pattern) => picomatch.makeRe(pattern, OPTIONS).source).join("|"), OPTIONS.flags);
  } catch {
    throw new Error(`The glob "${glob}" is not valid. ${advice}`);
  }
}

function escaped(glob: string, special: RegExp): string {
  return glob.replace(/\\?./gs, (token) => (token.length === 1 && special.test(token) ? `\\${token}` : token));
}
