import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

// What `gitDiff` and `workspace` both keep from the model, and from the programs that they start.

const SECRET_NAMES = [
  /(^|\/)#?\.env(rc)?([^a-z]|$)/i,
  /(^|\/)\.(ssh|aws|gnupg|kube|docker)\//i,
  /(^|\/)(\.(npmrc|netrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)|id_(rsa|dsa|ecdsa|ed25519)[^/]*)$/i,
  /(^|[/._-])(secrets?|credentials)(([._-][\w.-]{0,120})?\.(json|ya?ml|toml|ini|txt|csv))?$/i,
  /(^|\/)\.?secrets\/[^/.]+(\.(json|ya?ml|toml|ini|txt|csv))?$/i,
  /(^|[/.])kubeconfig(\.ya?ml)?$/i,
  /\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate)(\.(bak|backup|old|local|json)|~)?$/i,
];

/** Docs, templates and code name these lines too, so each needs some of a key's Base64 beside it. */
const PRIVATE_KEY = [
  /-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?!["'`/])(?:(?!-----END)[\s\S]){0,400}?[A-Za-z0-9+/]{24}/,
  /PRIVATE KEY-----["'`][\s"'`,+]*[A-Za-z0-9+/]{40}/,
  /^[-+ \t]{0,80}[A-Za-z0-9+/=]{4,80}\r?\n[-+ \t]{0,80}-----END [A-Z0-9 ]*PRIVATE KEY/m,
  /^[-+ \t]*PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1\w/m,
];

/** Marks a data folder, whatever `--data` has named it. */
const DATA_MARKER = "wakeloop-data.json";

/** What programs need to find themselves and their settings. Any other variable may be a secret. */
const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|TMPDIR|TE?MP|PATHEXT|SystemRoot|USERPROFILE|(LOCAL)?APPDATA)$/i;

/** A guess from a file's path alone. */
export function looksSecret(path: string): boolean {
  return SECRET_NAMES.some((pattern) => pattern.test(path));
}

export function holdsPrivateKey(text: string): boolean {
  return PRIVATE_KEY.some((pattern) => pattern.test(text));
}

/** Tells whether a path from `root` is in a data folder, which holds every session. It looks at each folder once. */
export function dataFinder(root: string): (path: string) => boolean {
  const known = new Map<string, boolean>();
  return function isData(path): boolean {
    const found =
      known.get(path) ??
      (existsSync(join(root, path, DATA_MARKER)) || (dirname(path) !== path && isData(dirname(path))));
    known.set(path, found);
    return found;
  };
}

export function inheritedVariables(also?: RegExp): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name) || also?.test(name)));
}
