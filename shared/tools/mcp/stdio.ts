import { once } from "node:events";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { messageOf } from "../../base/errors.ts";
import { type Child, release, startChild } from "../child.ts";

interface Program {
  command: string;
  args?: readonly string[];
  env: Record<string, string>;
  cwd?: string;
}

const STDERR_CHARS_MAX = 16_384;
const MESSAGE_BYTES_MAX = 64 * 1024 * 1024;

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
  #child: Child | undefined;

  constructor(program: Program) {
    this.#program = program;
  }

  /** By this and `stderr` the SDK knows stdio, where a probe that gets no answer means an older server. */
  get pid(): number | undefined {
    return this.#child?.process.pid;
  }

  get isGone(): boolean {
    return this.#child === undefined || this.ending !== undefined;
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#program;
    this.#child = startChild(command, args, { cwd, env: { ...getDefaultEnvironment(), ...env } });
    // While a request waits, its timer is what keeps this process alive.
    release(this.#child);
    const child = this.#child.process;
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS_MAX);
    });
    child.on("exit", (code, signal) => {
      this.ending ??= `it exited with ${signal ?? `code ${code}`}`;
    });
    child.on("close", () => this.close());
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.process.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const child = this.#child;
    if (child === undefined) return;
    this.#child = undefined;
    child.process.stdin.end();
    child.stop();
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
