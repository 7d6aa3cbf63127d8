import { posix } from "node:path";

/** A git pathspec, taken apart. */
export interface Exclude {
  magic: string[];
  pattern: string;
}

/** Whatever its own magic, it only ever leaves files out. */
export function excludeOf(pathspec: string): Exclude {
  const [prefix = "", long = "", short = ""] = /^:(?:\(([^)]*)\)|([!^/]*):?)/.exec(pathspec) ?? [];
  const magic = [...long.split(","), ...(short.includes("/") ? ["top"] : [])];
  return { magic: magic.filter((word) => word !== "" && word !== "exclude"), pattern: pathspec.slice(prefix.length) };
}

export function pathspecOf({ magic, pattern }: Exclude): string {
  return `:(${["exclude", ...magic].join(",")})${pattern}`;
}

/** A model's paths, with no "." or ".." left inside them. The whole project is ".". */
export function checkPaths(paths: readonly string[] | null | undefined): string[] {
  return (paths?.length ? paths : ["."]).map((given) => {
    const path = posix.normalize(process.platform === "win32" ? given.replaceAll("\\", "/") : given);
    if (/^(\/|[a-z]:[\\/]|\.\.(\/|$))|\0/i.test(path)) {
      throw new Error(
        `${JSON.stringify(given)} is not inside the project. Give a path from its root, as in "src/a.ts".`,
      );
    }
    return path.replace(/\/$/, "");
  });
}

/** Ends a sentence that says there are no changes, since a mistyped path looks the same. */
export function within(paths: string[]): string {
  return paths.includes(".") ? "" : `, under ${paths.join(", ")} (paths are exact names, not patterns)`;
}

export function isUnder(path: string, folder: string): boolean {
  return folder === "." || path === folder || path.startsWith(`${folder}/`);
}

export type Matcher = (path: string) => boolean;

/** Matches as git would, which is byte by byte, for where there is no git. */
export function matcherOf({ magic, pattern }: Exclude): Matcher {
  const bytes = (text: string): string => Buffer.from(text).toString("latin1");
  const path = bytes(posix.normalize(pattern));
  const choices = [`${escaped(path.replace(/\/$/, ""))}(/.*)${path.endsWith("/") ? "" : "?"}`];
  if (!magic.includes("literal")) choices.push(wildcards(path, magic.includes("glob")));
  const whole = new RegExp(`^(${choices.join("|")})$`, magic.includes("icase") ? "is" : "s");
  return (name) => whole.test(bytes(name));
}

/** Only with the magic `glob` does a wildcard stop at a slash. */
function wildcards(pattern: string, isGlob: boolean): string {
  const inName = isGlob ? "(?!/)" : "";
  return pattern.replace(/(?<=^|\/)\*\*(?:\/|$)|\*+|\[[!^]?.[^\]]*\]|\\?./gs, (token: string, at: number) => {
    const isFolders = /^\*\*\/?$/.test(token) && /(^|\/)$/.test(pattern.slice(0, at));
    if (isFolders && token === "**/") return isGlob ? "(.*/)?" : ".*/";
    if (isFolders && at + 2 === pattern.length) return ".*";
    if (token.startsWith("*")) return isGlob ? "[^/]*" : ".*";
    if (token === "?") return `${inName}.`;
    const [, not, members] = /^\[([!^]?)(.+)\]$/s.exec(token) ?? [];
    if (members !== undefined) return `${inName}[${not ? "^" : ""}${escaped(members)}]`;
    return escaped(token.replace(/^\\(?=.)/s, ""));
  });
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
