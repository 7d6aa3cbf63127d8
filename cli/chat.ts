import { clearLine, createInterface, cursorTo } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { loadProject } from "../infra/project/load-agent.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { abridge } from "../shared/base/text/cut.ts";
import { POLL_MS, SessionClient } from "./client.ts";
import { Downloads, type LocalFile, readAttachment, typedPath } from "./files.ts";
import { withDoor } from "./hosting.ts";
import { answer, fit, inert, tell } from "./terminal.ts";
import { AWAITED, PAUSE_NOTICE, printer, reportPause, waitNotice } from "./turn.ts";

export interface ChatOptions {
  agent: string;
  data: string;
  session: string;
  saveTo?: string;
}

const RECAP_MESSAGES = 4;
const LEAVE = /^\s*\/(exit|quit)\s*$/i;
const ATTACH = /^\/attach(?:\s+|$)/i;
const COMMAND = /^\/[a-z]+(\s|$)/i;

/** Takes each line that is typed. Files wait for the next message, or for an empty line. Resolves with whether one was sent. */
function composer(client: SessionClient, say: (text: string) => void): (line: string) => Promise<boolean> {
  let files: LocalFile[] = [];
  return async (line) => {
    const text = line.trim();
    if (ATTACH.test(text)) {
      const path = typedPath(text.replace(ATTACH, ""));
      if (path === "") throw new WakeloopError("E_USAGE", "Name the file, as in: /attach sales.csv");
      files.push(await readAttachment(path, files.length));
      say(`(${files.map(({ name }) => name).join(", ")} will go with your next message, or with an empty line.)`);
      return false;
    }
    if (text === "" && files.length === 0) return false;
    // Beside a file, it would be no command.
    const isCommand = COMMAND.test(text);
    await client.send(text, isCommand ? {} : { files });
    if (!isCommand) files = [];
    return true;
  };
}

export async function chat(options: ChatOptions): Promise<void> {
  await withDoor(await loadProject(options.agent), options.data, (door) => {
    const client = new SessionClient(door, options.session);
    const converse = process.stdin.isTTY && process.stdout.isTTY ? interactive : piped;
    return converse(client, options.session, new Downloads(options.saveTo));
  });
}

/** Each line is answered before the next is sent. */
async function piped(client: SessionClient, session: string, downloads: Downloads): Promise<void> {
  const take = composer(client, tell);
  await client.catchUp();
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY })) {
    if (LEAVE.test(line)) break;
    if (await take(line)) await client.follow(printer(client, downloads));
  }
  if (client.isPaused) reportPause(session);
  else if (client.waitingFor !== undefined) tell(waitNotice(client.waitingFor, session));
}

/** Progress is shown in the prompt, so the person can go on typing while the agent works. */
async function interactive(client: SessionClient, session: string, downloads: Downloads): Promise<void> {
  tell("/attach PATH adds a file, /stop or Ctrl-C ends a turn, /new starts afresh, and /exit or Ctrl-D leaves.\n");
  for (const { role, text, files = [] } of (await client.catchUp()).messages.slice(-RECAP_MESSAGES)) {
    const reply = [abridge(text, 300), ...files.map(({ name }) => `[File: ${name}]`)].filter(Boolean).join("\n");
    answer(role === "user" ? `> ${abridge(text, 100)}` : `${reply}\n`);
  }
  const lines = createInterface({ input: process.stdin, output: process.stdout });
  let [isOpen, sending] = [true, Promise.resolve<unknown>(undefined)];
  const print = (text: string): void => {
    cursorTo(process.stdout, 0);
    clearLine(process.stdout, 0);
    answer(`${text}\n`);
    if (isOpen) lines.prompt(true);
  };
  const take = composer(client, print);
  const send = (text: string): void => {
    sending = sending.then(() => take(text)).catch((error: unknown) => print(messageOf(error)));
  };
  lines.on("line", (line) => {
    if (!isOpen || LEAVE.test(line)) return lines.close();
    send(line);
    lines.prompt();
  });
  // A wait for the outside may be days old, and is not to be lost by a key that is also the way out.
  lines.on("SIGINT", () => (client.isBusy || client.waitingFor === "answer" ? send("/stop") : lines.close()));
  lines.on("close", () => {
    isOpen = false;
  });

  lines.prompt();
  let announced: SessionClient["waitingFor"];
  while (isOpen) {
    const wasPaused = client.isPaused;
    await client.poll({
      onReply: async (reply) =>
        print([reply.text, ...(await client.save(reply, downloads))].filter(Boolean).join("\n")),
      onProgress(text) {
        lines.setPrompt(text === undefined ? "> " : `(${fit(inert(text), process.stdout.columns - 20)}) > `);
        if (isOpen) lines.prompt(true);
      },
    });
    if (client.isPaused && !wasPaused) print(PAUSE_NOTICE);
    const { waitingFor } = client;
    if (!client.isBusy && waitingFor !== announced && waitingFor !== undefined && waitingFor !== "answer")
      print(`(Waiting for ${AWAITED[waitingFor]}. What comes of it is shown here, and you can write meanwhile.)`);
    if (!client.isBusy) announced = waitingFor;
    await setTimeout(client.isBusy && !client.isPaused ? POLL_MS : 4 * POLL_MS);
  }
  await sending;
  if (client.waitingFor !== undefined) tell(`\n${waitNotice(client.waitingFor, session)}`);
  else tell(client.isBusy ? "\nThe turn is kept, and goes on whenever the agent is running." : "");
}
