import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";

/** What must reach neither git nor, as part of a diff, the model. */
const IGNORED = ["node_modules/", ".env", ".wakeloop/", "cdk.out/"];

/** Whether git succeeds in the working directory. It is false where there is no git. */
export function git(...args: string[]): boolean {
  return spawnSync("git", args, { stdio: "ignore" }).status === 0;
}

export function isInRepository(): boolean {
  return git("rev-parse", "--show-toplevel");
}

/** Adds what is not ignored yet to the end of `.gitignore`, and returns it. */
export function ignorePrivateFiles(): string[] {
  const old = existsSync(".gitignore") ? readFileSync(".gitignore", "utf8") : "";
  const bare = (pattern: string): string => pattern.trim().replace(/^\/|\/$/g, "");
  const listed = old.split("\n").map(bare);
  const missing = IGNORED.filter(
    (path) => !listed.includes(bare(path)) && !git("check-ignore", "--quiet", "--no-index", path),
  );
  if (missing.length === 0) return [];
  const end = old.includes("\r\n") ? "\r\n" : "\n";
  appendFileSync(".gitignore", (old === "" || old.endsWith("\n") ? "" : end) + missing.join(end) + end);
  return missing;
}
