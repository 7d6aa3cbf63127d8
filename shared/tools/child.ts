import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { inheritedVariables } from "./git/secrets.ts";

export interface Child {
  process: ChildProcessWithoutNullStreams;
  /** Resolves with how it ended, as in "exited with code 1." */
  ended: Promise<string>;
  /** Asks it and all that it has started to end, and kills them 2 s later. */
  stop(): void;
  /** Kills them at once. */
  kill(): void;
}

export interface Launch {
  cwd?: string | undefined;
  env?: Readonly<Record<string, string>> | undefined;
}

/** Its input closes when this process ends, even by a SIGKILL, which no handler of ours would see. */
const WATCHDOG = 'read line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"';

const HAS_GROUPS = process.platform !== "win32";

const running = new Set<Child>();

export function runningChildren(): Child[] {
  return [...running];
}

/** Starts a program with no shell, in a process group that ends with the program and with this process. */
export function startChild(command: string, args: readonly string[], { cwd, env }: Launch): Child {
  const child = spawn(command, args, {
    cwd,
    env: { ...inheritedVariables(), NO_COLOR: "1", ...env },
    detached: HAS_GROUPS,
  });
  // A broken pipe shows as an exit.
  child.stdin.on("error", () => {});
  const stop = HAS_GROUPS && child.pid !== undefined ? watch(child.pid) : () => void child.kill();
  let isKilled = false;
  const kill = (): void => {
    if (isKilled || child.pid === undefined) return;
    isKilled = true;
    try {
      process.kill(HAS_GROUPS ? -child.pid : child.pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
    stop();
  };
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(`could not be started (${error.message}). Is it installed?`));
    child.on("exit", (code, signal) => resolve(signal ? `was ended by ${signal}.` : `exited with code ${code}.`));
  });
  // Whatever it started may still hold the pipes open.
  const started = { process: child, ended: ended.finally(kill), stop, kill };
  running.add(started);
  void ended.then(() => running.delete(started));
  return started;
}

/** Lets this process end while the child runs. */
export function release({ process: child }: Child): void {
  child.unref();
  for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
}

function watch(group: number): () => void {
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "watchdog", String(group)], {
    env: { PATH: process.env.PATH },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  for (const part of [watchdog, watchdog.stdin as Socket]) part.on("error", () => {}).unref();
  return () => void watchdog.stdin.end();
}
