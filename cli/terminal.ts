import { clearLine, cursorTo } from "node:readline";
import { setFlagsFromString } from "node:v8";
import { CommanderError } from "commander";
import { codeOf, messageOf, WakeloopError } from "../shared/base/errors.ts";
import { boundary } from "../shared/base/text/cut.ts";

/** Control characters, and those that reverse the text after them. */
const OBEYED = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model or a tool, with nothing left in it that a terminal would obey. */
export function inert(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(OBEYED, "\ufffd");
}

let isProgressShown = false;

/** On a terminal it rewrites one line. Elsewhere each call is a line of its own. */
export function showProgress(text: string | undefined): void {
  const { stderr } = process;
  if (!stderr.isTTY) return void (text === undefined || stderr.write(`${inert(text)}\n`));
  if (isProgressShown) {
    cursorTo(stderr, 0);
    clearLine(stderr, 0);
  }
  isProgressShown = text !== undefined;
  if (text !== undefined) stderr.write(fit(inert(text), stderr.columns - 1));
}

/** A line that wraps cannot be rewritten. Anything outside ASCII is taken to be two columns wide. */
export function fit(text: string, columns: number): string {
  let [end, width] = [0, 0];
  while (end < text.length && width + 2 <= (columns > 0 ? columns : 80)) width += text.charCodeAt(end++) < 128 ? 1 : 2;
  return text.slice(0, boundary(text, end));
}

/** For the person at the keyboard. Standard output is kept for answers. */
export function tell(text: string): void {
  showProgress(undefined);
  process.stderr.write(`${inert(text)}\n`);
}

export function answer(text: string): void {
  showProgress(undefined);
  process.stdout.write(`${inert(text)}\n`);
}

/** Lossless, and as inert as any other output: what a terminal would obey is written as an escape. */
export function toInertJson(value: unknown, indent?: number): string {
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent).replace(OBEYED, escaped);
}

export function printJson(value: unknown): void {
  answer(toInertJson(value, 2));
}

/** Runs a command to the end of the process, and reports a failure in one message. */
export async function main(command: () => Promise<unknown>): Promise<never> {
  // On a machine with memory to spare, V8 would let a tool's garbage pile up to twice the size of the host.
  setFlagsFromString("--optimize-for-size");
  // The lock file pins an SDK that supports Node 20.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  // Lambda would lose one invocation to a tool's stray error. Here it would be every session's.
  process.on("uncaughtException", (error) =>
    tell(`An error was not caught, most likely in a tool: ${describe(error)}`),
  );
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? 0 : 1));
  }
  try {
    await command();
  } catch (error) {
    if (!(error instanceof CommanderError)) tell(describe(error));
    process.exitCode = error instanceof CommanderError ? error.exitCode : 1;
  }
  // A tool may have left timers or sockets open, so the process is ended, once its output has gone out.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  process.exit();
}

function describe(error: unknown): string {
  if (error instanceof WakeloopError) return error.message;
  if (process.env.WAKELOOP_DEBUG && error instanceof Error) return error.stack ?? error.message;
  return `${messageOf(error)} (set WAKELOOP_DEBUG=1 for the stack)`;
}
