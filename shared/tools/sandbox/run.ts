import { createHash } from "node:crypto";
import { messageOf } from "../../base/errors.ts";
import { boundary, count } from "../../base/text/cut.ts";
import { Folder } from "./folder.ts";
import * as limits from "./limits.ts";
import { type Machine, newMachine } from "./machine.ts";
import { type Operations, quickOperations, slowOperations } from "./operations.ts";
import type { Call, Job, Outcome, RemoteAnswer, Written } from "./script.ts";

export interface Outside {
  log(text: string): void;
  read(id: number): Promise<Uint8Array>;
  /** Ends the thread where it stands, so the code cannot catch it. */
  end(outcome: Outcome, written: Written[]): never;
}

const DIVERGED =
  "The code was run again to give it its tools' answers, and did not make the same calls. " +
  "The earlier calls have run. Check what they did before you repeat any.";
const STUCK = "The code waits for a promise that nothing will settle. Await only tools, files and chart.";
const ABSENT = /'(require|fetch|process|Buffer|setTimeout|setInterval)' is not defined|could not load module/;
const QUOTE_CHARS = 160;

export function run(job: Job, outside: Outside): Promise<never> {
  return new Run(job, outside).toEnd();
}

/** What the code waits for is settled one thing at a time, in the order that it asked, so timing decides nothing. */
class Run {
  readonly #job: Job;
  readonly #outside: Outside;
  readonly #folder: Folder;
  readonly #tasks: { id: number; work(): unknown }[] = [];
  readonly #calls: (Call & { id: number })[] = [];
  readonly #rounds: RemoteAnswer[][];
  #lastId = 0;
  #callCount = 0;
  #logChars = 0;
  #returned: string | undefined;

  constructor(job: Job, outside: Outside) {
    this.#job = job;
    this.#outside = outside;
    this.#folder = new Folder(job.files, outside.read);
    this.#rounds = [...job.rounds];
  }

  async toEnd(): Promise<never> {
    const log = (line: string): void => this.#log(`${line}\n`);
    const quick = { ...quickOperations(this.#folder, log), ...this.#operations() };
    const slow = slowOperations(this.#folder, log);
    const machine = await newMachine(
      (operation, input, bytes) => {
        const work = slow[operation];
        if (work === undefined) return quick[operation]?.(...(bytes ? [bytes, ...input] : input));
        this.#tasks.push({ id: ++this.#lastId, work: () => work(...input) });
        return this.#lastId;
      },
      this.#job.limits.memoryBytes,
      () => this.#outside.end({ kind: "failed", problem: limits.OUT_OF_MEMORY }, []),
    );
    try {
      machine.start(this.#job.code);
      await this.#runUntilCalls(machine);
      for (let round = this.#rounds.shift(); round; round = this.#rounds.shift()) await this.#replay(machine, round);
      if (this.#calls.length > 0) this.#end({ kind: "calls", calls: this.#calls.map(({ id, ...call }) => call) });
      machine.finish();
    } catch (error) {
      this.#fail(messageOf(error));
    }
    return this.#returned === undefined ? this.#fail(STUCK) : this.#end({ kind: "returned", text: this.#returned });
  }

  async #runUntilCalls(machine: Machine): Promise<void> {
    machine.drain();
    for (let task = this.#tasks.shift(); task; task = this.#tasks.shift()) {
      const result = await Promise.resolve()
        .then(task.work)
        .then(
          (value) => ({ value }),
          (error) => ({ error: messageOf(error) }),
        );
      machine.settle(task.id, result);
      machine.drain();
    }
  }

  async #replay(machine: Machine, round: RemoteAnswer[]): Promise<void> {
    const calls = this.#calls.splice(0);
    this.#folder.forgetWritten();
    const isSame = (call: Call, at: number): boolean =>
      call.tool === round[at]?.tool && call.arguments === round[at].arguments;
    if (calls.length !== round.length || !calls.every(isSame)) this.#fail(DIVERGED);
    for (const [at, { id }] of calls.entries()) {
      const { isOk, text, files } = round[at] as RemoteAnswer;
      this.#folder.add(files);
      machine.settle(id, isOk ? { value: parsed(text) } : { error: text });
      await this.#runUntilCalls(machine);
    }
  }

  #operations(): Operations {
    const hash = createHash("sha256").update(this.#job.seed).digest();
    return {
      setup: () => ({ tools: this.#job.tools, seed: [0, 4, 8, 12].map((at) => hash.readInt32LE(at)) }),
      call: (tool, input) => this.#call(String(tool), String(input)),
      log: (text) => this.#log(`${text}\n`),
      return: (text) => this.#return(String(text)),
      fail: (message, stack) => {
        const problem = explained(String(message), String(stack), this.#job.code);
        return this.#fail(this.#rounds.length > 0 ? `${DIVERGED} ${problem}` : problem);
      },
    };
  }

  #call(tool: string, input: string): number {
    if (!this.#job.tools.includes(tool)) throw new Error(`There is no tool "${tool}".`);
    if (input.length > limits.ARGUMENTS_CHARS_MAX)
      throw new Error(`A tool's input may have ${count(limits.ARGUMENTS_CHARS_MAX, "character")}. Send less at once.`);
    if (++this.#callCount > limits.CALLS_MAX)
      this.#fail(`The code made more than ${count(limits.CALLS_MAX, "tool call")}. Make fewer in one run.`);
    this.#calls.push({ id: ++this.#lastId, tool, arguments: input });
    return this.#lastId;
  }

  #log(text: string): void {
    const room = limits.LOG_CHARS_KEPT - this.#logChars;
    this.#logChars += text.length;
    if (text.length <= room) this.#outside.log(text);
    else if (room >= 0) this.#outside.log(`${cut(text, room)}\n[The rest of the log is left out. Print less.]\n`);
    if (this.#logChars > limits.LOG_CHARS_MAX)
      this.#fail(`The code printed more than ${count(limits.LOG_CHARS_MAX, "character")}. Print only a summary.`);
  }

  #return(text: string): void {
    if (text.length > limits.RESULT_CHARS_MAX)
      this.#fail(
        `The code ran, but returned ${count(text.length, "character")}, over the limit of ` +
          `${limits.RESULT_CHARS_MAX.toLocaleString("en-US")}. Return a summary, or write a file. ` +
          `It began: ${cut(text, QUOTE_CHARS)}`,
      );
    this.#returned = text;
  }

  #fail(problem: string): never {
    return this.#end({ kind: "failed", problem: cut(problem, limits.PROBLEM_CHARS_MAX) });
  }

  /** What was written before a round that is still to be replayed has been reported by an earlier run. */
  #end(outcome: Outcome): never {
    return this.#outside.end(outcome, this.#rounds.length > 0 ? [] : this.#folder.written);
  }
}

/** An answer such as `007` or a long id would be changed by parsing, and so stays text. */
function parsed(text: string): unknown {
  try {
    const value = JSON.parse(text);
    return (typeof value === "object" && value !== null) || String(value) === text ? value : text;
  } catch {
    return text;
  }
}

function explained(message: string, stack: string, code: string): string {
  if (message === "InternalError: out of memory") return limits.OUT_OF_MEMORY;
  const lines = code.split("\n");
  // An unclosed bracket shows on the line that closes the function.
  const line = Math.min(Number(/[( ]code:(\d+)/.exec(stack)?.[1]), lines.length);
  return [
    cut(message, limits.PROBLEM_CHARS_MAX / 2),
    line > 0 && `At line ${line}: ${cut(lines[line - 1]?.trim() ?? "", QUOTE_CHARS)}`,
    /^\w+Error: stack overflow$/.test(message) && limits.TOO_DEEP,
    ABSENT.test(message) && "There are no modules, network, timers or Node APIs here. Use tools, files, csv and chart.",
  ]
    .filter(Boolean)
    .join("\n");
}

function cut(text: string, charsMax: number): string {
  return text.length > charsMax ? `${text.slice(0, boundary(text, charsMax))}…` : text;
}
