import { setTimeout } from "node:timers/promises";
import type { Door } from "../infra/local/host.ts";
import { WakeloopError } from "../shared/base/errors.ts";
import type { ChatMessage } from "../shared/engine/view.ts";
import { withCause } from "./causes.ts";
import { type Enclosed, type Observer, POLL_MS, SessionClient } from "./client.ts";
import { Downloads } from "./files.ts";
import { answer, showProgress, tell } from "./terminal.ts";

/** A command that ends a request or a takeover, which may be another session's. */
export const VERDICT = /^\/((approve|deny)(\s+(\d+|#[0-9a-f]{8}))?|release(\s+#[0-9a-f]{8})?)$/i;
const CONFIRM_MS = 10_000;

const WAITING = 2;
const PAUSED = 3;
export const INTERRUPTED = 130;

export const AWAITED = {
  answer: "your approval",
  approval: "an approval in another conversation",
  event: "an event",
  human: "a person",
};

export const PAUSE_NOTICE = 'The agent is paused. Your message is kept, and is answered after "wakeloop resume".';

/** An answer goes to standard output. A failure or a limit goes to standard error, and sets the exit code. */
function printReply({ text, error }: ChatMessage): void {
  if (error !== undefined) process.exitCode ??= 1;
  const print = error === undefined && process.exitCode !== INTERRUPTED ? answer : tell;
  if (text !== "") print(error === undefined ? text : withCause(text));
}

/** For a command that may be part of a pipe. */
export function printer(client: SessionClient, downloads: Downloads): Observer {
  return {
    async onReply(reply) {
      printReply(reply);
      for (const line of await client.save(reply, downloads)) tell(line);
    },
    onProgress: showProgress,
  };
}

/** For a command that ends without its answer. */
export function reportPause(session: string): void {
  tell(`${PAUSE_NOTICE} Then go on with: wakeloop chat --session ${JSON.stringify(session)}`);
  process.exitCode ??= PAUSED;
}

/** For a command that ends while its session waits. */
export function waitNotice(waitingFor: keyof typeof AWAITED, session: string): string {
  if (waitingFor === "answer") return "The approval stays open. Come back to this session to answer it.";
  const how = {
    approval: "",
    event: ' That can arrive while "wakeloop dev" is running.',
    human: ` To be that person: wakeloop takeover ${JSON.stringify(`http:${session}`)}`,
  }[waitingFor];
  return `The session waits for ${AWAITED[waitingFor]}.${how}\nTo see what comes of it: wakeloop chat --session ${JSON.stringify(session)}`;
}

/** Sends one message and prints what comes of it. */
export async function runTurn(
  door: Door,
  session: string,
  text: string,
  { saveTo, ...enclosed }: Enclosed & { saveTo?: string } = {},
): Promise<void> {
  const client = new SessionClient(door, session);
  const isVerdict = VERDICT.test(text.trim());
  if ((await client.catchUp()).messages.length === 0 && isVerdict)
    throw new WakeloopError(
      "E_NO_SESSION",
      `There is no session ${JSON.stringify(session)}, so nothing was answered. "wakeloop sessions" lists them.`,
    );
  await client.send(text, enclosed);
  // The turn is durable, so just exiting would leave it to resume on the next start.
  const stop = (): void => {
    process.exitCode = INTERRUPTED;
    tell("Stopping. Press Ctrl-C again to leave at once.");
    client.send("/stop").catch(() => process.exit());
  };
  process.once("SIGINT", stop);
  const observer = printer(client, new Downloads(saveTo));
  await client.follow(observer).finally(() => process.off("SIGINT", stop));
  // A verdict on another session's request is confirmed only once that session has taken it.
  for (const untilMs = Date.now() + CONFIRM_MS; isVerdict && !client.isAnswered && Date.now() < untilMs; )
    await setTimeout(POLL_MS).then(() => client.poll(observer));
  if (client.isPaused) reportPause(session);
  if (client.waitingFor === undefined) return;
  tell(
    client.waitingFor === "answer"
      ? `To answer, repeat this command with /approve or /deny as the message, and --session ${JSON.stringify(session)}.`
      : waitNotice(client.waitingFor, session),
  );
  process.exitCode ??= WAITING;
}
