import { stripVTControlCharacters } from "node:util";
import { count } from "../../base/text/cut.ts";
import { startChild } from "../child.ts";
import { inTime } from "./deadline.ts";
import type { Root } from "./root.ts";
import { SECONDS_DEFAULT, type WorkspaceOptions, wordsOf } from "./workspace.ts";

/** Compilers put what matters first, and test runners put it last. */
const HEAD_CHARS = 8000;
const TAIL_CHARS = 16_000;
/** A process that has left the group may hold the pipes open for ever. */
const DRAIN_MS = 1000;

export async function run(root: Root, command: string, options: WorkspaceOptions): Promise<string> {
  const { commands = [], commandTimeoutSeconds: seconds = SECONDS_DEFAULT.command, env } = options;
  const [program = "", ...args] = allowedWords(root, command, commands);
  root.signal.throwIfAborted();
  const child = startChild(program, args, { cwd: root.path, env });
  const closed = new Promise((resolve) => child.process.on("close", resolve));
  const pipes = [child.process.stdout, child.process.stderr];
  const output = new Output();
  for (const pipe of pipes) pipe.setEncoding("utf8").on("data", (text: string) => output.add(text));
  child.process.stdin.end();
  try {
    const end = await inTime(seconds * 1000, root.signal, () => child.ended).finally(child.kill);
    await inTime(DRAIN_MS, root.signal, () => closed);
    return `${command} ${end ?? `was stopped after ${seconds} s.`}\n${output}`.trimEnd();
  } finally {
    for (const pipe of pipes) pipe.destroy();
  }
}

function allowedWords(root: Root, command: string, allowed: readonly string[]): string[] {
  const words = wordsOf(command);
  if (words === undefined) {
    throw new Error("There is no shell, so no pipes, redirections or variables. Give one command, and close quotes.");
  }
  const [further] = allowed
    .flatMap((entry) => {
      const isOpen = /\s\*\s*$/.test(entry);
      const fixed = (wordsOf(entry) ?? []).slice(0, isOpen ? -1 : undefined);
      const fits = fixed.every((word, at) => word === words[at]) && (isOpen || fixed.length === words.length);
      return fits ? [words.slice(fixed.length)] : [];
    })
    .sort((one, other) => one.length - other.length);
  if (further === undefined) {
    const next = allowed.length > 0 ? `Use one of ${JSON.stringify(allowed)}.` : "Ask the person to run it.";
    throw new Error(`That command is not allowed. ${next}`);
  }
  for (const word of further) {
    // An option such as --output or --config would make any command a way out of the root.
    if (/^[-+@]/.test(word)) throw new Error(`${word} is an option, and * stands only for paths. Leave it out.`);
    // The program would take ".." after following a link, where the guard takes it before.
    if (word.split(/[/\\]/).includes("..")) throw new Error(`${word} has ".." in it. Give the path from the root.`);
    root.locate(word);
  }
  return words;
}

class Output {
  #head = "";
  #tail = "";
  #length = 0;

  add(text: string): void {
    const room = HEAD_CHARS - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail = (this.#tail + text.slice(room)).slice(-TAIL_CHARS);
    this.#length += text.length;
  }

  toString(): string {
    const missing = this.#length - this.#head.length - this.#tail.length;
    const gap = missing > 0 ? `\n[${count(missing, "character")} left out]\n` : "";
    return stripVTControlCharacters(this.#head + gap + this.#tail).toWellFormed();
  }
}
