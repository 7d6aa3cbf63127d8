import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { inheritedVariables } from "../git/secrets.ts";

export interface Child {
  process: ChildProcessWithoutNullStreams;
  /** Resolves with how it ended, as in "exited with code 1". */
  ended: Promise<string>;
  /** Kills it, and all that it has started. */
  kill(): void;
}

export interface Launch {
  cwd: string;
  env?: Readonly<Record<string, string>> | undefined;
}

/** Its input closes when this process ends, even by a SIGKILL, which no handler of ours would see. */
const GUARD = 'process.stdin.on("close", () => process.kill(-process.argv[1], "SIGKILL")).resume()';

const HAS_GROUPS = process.platform !== "win32";

/** Starts a program with no shell, in a process group that ends with the program and with this process. */
export function startChild(command: string, args: readonly string[], { cwd, env }: Launch): Child {
  const child = spawn(command, args, {
    cwd,
    env: { ...inheritedVariables(), NO_COLOR: "1", ...env },
    detached: HAS_GROUPS,
  });
  child.stdin.on("error", () => {});
  const stopGuard = HAS_GROUPS && child.pid !== undefined ? guard(child.pid) : () => {};
  let isKilled = false;
  const kill = (): void => {
    if (isKilled || child.pid === undefined) return;
    isKilled = true;
    try {
      process.kill(HAS_GROUPS ? -child.pid : child.pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
    stopGuard();
  };
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(`could not be started (${error.message}). Is it installed?`));
    child.on("exit", (code, signal) => resolve(signal ? `was ended by ${signal}.` : `exited with code ${code}.`));
  });
  return { process: child, ended: ended.finally(kill), kill };
}

/** Lets this process end while the child runs. */
export function release({ process: child }: Child): void {
  child.unref();
  for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
}

function guard(group: number): () => void {
  const watcher = spawn(process.execPath, ["-e", GUARD, String(group)], {
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.on("error", () => {}).unref();
  (watcher.stdin as Socket).unref();
  return () => watcher.kill("SIGKILL");
}
