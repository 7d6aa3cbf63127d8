import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { messageOf } from "../../errors.ts";

interface Program {
  command: string;
  args?: readonly string[];
  env: Record<string, string>;
  cwd?: string;
}

const STDERR_CHARS_MAX = 16_384;
const MESSAGE_BYTES_MAX = 64 * 1024 * 1024;
const HAS_GROUPS = process.platform !== "win32";

/** Its input closes however this process ends, a kill included. It then ends the server's process group. */
const WATCHDOG = 'read line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"';

/** Stdio. The SDK's own transport keeps this process alive, and leaves the server running when it is killed. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onmessage?: Transport["onmessage"];
  /** The end of what it wrote there. */
  stderr = "";
  /** Why it is gone, once it is. */
  ending: string | undefined;
  readonly #program: Program;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MESSAGE_BYTES_MAX });
  #child: ChildProcess | undefined;
  #watchdog: ChildProcess | undefined;

  constructor(program: Program) {
    this.#program = program;
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#program;
    const child = spawn(command, args, { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: HAS_GROUPS });
    this.#child = inBackground(child);
    if (HAS_GROUPS && child.pid !== undefined) this.#watchdog = inBackground(watch(child.pid));
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS_MAX);
    });
    child.on("exit", (code, signal) => {
      this.ending ??= `it exited with ${signal ?? `code ${code}`}`;
      // Whatever it started may still hold the pipes open.
      this.#watchdog?.stdin?.end();
    });
    child.on("close", () => this.close());
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const child = this.#child;
    if (child === undefined) return;
    this.#child = undefined;
    child.stdin?.end();
    if (this.#watchdog === undefined) child.kill();
    else this.#watchdog.stdin?.end();
    this.onclose?.();
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch (error) {
      this.ending = `it sent too much at once: ${messageOf(error)}`;
      void this.close();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (message === null) return;
        this.onmessage?.(message);
      } catch {
        // Some servers log JSON to stdout. That line is passed over.
      }
    }
  }
}

function watch(pid: number): ChildProcess {
  return spawn("/bin/sh", ["-c", WATCHDOG, "watchdog", String(pid)], {
    env: getDefaultEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
}

/** While a request waits, its timer is what keeps this process alive. A broken pipe shows as an exit. */
function inBackground(child: ChildProcess): ChildProcess {
  for (const part of [child, ...(child.stdio as (Socket | null)[])]) {
    part?.unref();
    part?.on("error", () => {});
  }
  return child;
}
