import type { Door } from "../infra/local/host.ts";
import type { ChatMessage } from "../shared/engine/view.ts";
import { withCause } from "./causes.ts";
import { SessionClient } from "./client.ts";
import { answer, showProgress, tell } from "./terminal.ts";

const NEEDS_APPROVAL = 2;
const PAUSED = 3;
export const INTERRUPTED = 130;

export const PAUSE_NOTICE = 'The agent is paused. Your message is kept, and is answered after "wakeloop resume".';

/** An answer goes to standard output. A failure or a limit goes to standard error, and sets the exit code. */
export function printReply({ text, error }: ChatMessage): void {
  if (error !== undefined) process.exitCode ??= 1;
  const print = error === undefined && process.exitCode !== INTERRUPTED ? answer : tell;
  print(error === undefined ? text : withCause(text));
}

/** For a command that ends without its answer. */
export function reportPause(session: string): void {
  tell(`${PAUSE_NOTICE} Then go on with: wakeloop chat --session ${JSON.stringify(session)}`);
  process.exitCode ??= PAUSED;
}

/** Sends one message and prints what comes of it. */
export async function runTurn(door: Door, session: string, text: string, images?: string[]): Promise<void> {
  const client = new SessionClient(door, session);
  await client.catchUp();
  await client.send(text, images);
  // The turn is durable, so just exiting would leave it to resume on the next start.
  const stop = (): void => {
    process.exitCode = INTERRUPTED;
    tell("Stopping. Press Ctrl-C again to leave at once.");
    client.send("/stop").catch(() => process.exit());
  };
  process.once("SIGINT", stop);
  await client.follow({ onReply: printReply, onProgress: showProgress }).finally(() => process.off("SIGINT", stop));
  if (client.isPaused) reportPause(session);
  if (!client.isWaiting) return;
  tell(
    `To answer, repeat this command with /approve or /deny as the message, and --session ${JSON.stringify(session)}.`,
  );
  process.exitCode = NEEDS_APPROVAL;
}
