const WILDCARDS: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };

/** Matches a path that has the glob's names in it at any depth, and so all that a matching folder holds. */
export function globToRegExp(glob: string): RegExp {
  return new RegExp(`(?:^|/)${sourceOf(glob.replace(/^\.?\/|\/$/g, ""))}(?:/|$)`, "is");
}

function sourceOf(glob: string): string {
  return glob.replace(/\*\*\/?|\{([^{}]*)\}|[*?.+^$()|[\]{}\\]/g, (token, choices?: string) =>
    choices === undefined ? (WILDCARDS[token] ?? `\\${token}`) : `(?:${choices.split(",").map(sourceOf).join("|")})`,
  );
}
