import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { inheritedVariables } from "./secrets.ts";

export interface Repository {
  root: string;
  signal: AbortSignal;
}

class GitFailure extends Error {}

/** Settings of the user's that would change what we parse, or start a program. */
const SETTINGS = [
  "core.quotePath=false",
  "core.fsmonitor=false",
  "diff.autoRefreshIndex=true",
  "diff.relative=false",
  // Otherwise files named HEAD and config, which a model may write, could make the root a repository of their own.
  "safe.bareRepository=explicit",
];

/**
 * Where git finds its settings, and how a partial clone fetches. Not the likes of GIT_DIR, which in a hook name the
 * hook's own repository, nor those that change what a pathspec means.
 */
const VARIABLES =
  /^(GIT_(CONFIG\w*|EXEC_PATH|CEILING_DIRECTORIES|SSH\w*|SSL_\w+|TRACE\w*)|XDG_CONFIG_HOME|SSH_AUTH_SOCK|\w+_PROXY)$/i;

/** Runs git without a shell, and yields its output as it comes. */
export async function* git({ root, signal }: Repository, args: string[]): AsyncGenerator<Buffer, void> {
  if (!existsSync(root)) throw new Error(`The folder ${root} does not exist. Give the path of a git repository.`);
  const child = spawn("git", [...SETTINGS.flatMap((setting) => ["-c", setting]), ...args], {
    cwd: root,
    env: { ...inheritedVariables(VARIABLES), GIT_OPTIONAL_LOCKS: "0" },
    stdio: ["ignore", "pipe", "pipe"],
    // Ctrl-C reaches a whole process group, and a worker is to finish its calls.
    detached: process.platform !== "win32",
    signal,
  });
  const ended = new Promise<Error | number | null>((resolve) => child.on("error", resolve).on("close", resolve));
  const stderr = buffer(child.stderr).catch(() => "");
  try {
    yield* child.stdout;
    const end = await ended;
    signal.throwIfAborted();
    if (end instanceof Error) throw new Error(`git could not be started (${end.message}). Is it installed here?`);
    if (end !== 0) throw new GitFailure(`git failed in ${root}: ${String(await stderr).trim()}`);
  } finally {
    child.kill();
  }
}

export async function gitText(repository: Repository, args: string[]): Promise<string> {
  return String(await buffer(git(repository, args))).trim();
}

export async function checkRepository(repository: Repository): Promise<void> {
  try {
    await gitText(repository, ["rev-parse", "--git-dir"]);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    throw new Error(
      `${repository.root} is not a git repository that can be read. Give the path of one. (${error.message})`,
    );
  }
}

export function emptyTree(repository: Repository): Promise<string> {
  return gitText(repository, ["hash-object", "-t", "tree", "--stdin"]);
}

/** The id of a revision's tree. Only that id goes on to other commands, so no text can become an option. */
export async function treeOf(repository: Repository, revision: string): Promise<string | undefined> {
  if (revision.startsWith("-") || revision.includes("\0")) return undefined;
  try {
    const id = await gitText(repository, ["rev-parse", "--verify", "--quiet", `${revision}^{tree}`]);
    return /^[0-9a-f]+$/.test(id) ? id : undefined;
  } catch (error) {
    if (error instanceof GitFailure) return undefined;
    throw error;
  }
}
