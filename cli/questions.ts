import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { WakeloopError } from "../shared/base/errors.ts";
import { inert } from "./terminal.ts";

export interface Questions {
  /** `otherwise` says what to do where nobody is there to answer. `fallback` is what an empty line means. */
  ask(question: string, options?: { isSecret?: boolean; otherwise?: string; fallback?: string }): Promise<string>;
  close(): void;
}

/** The lines of one paste come closer together than this. */
const PASTE_GAP_MS = 100;

/** Takes a line for each question, from the keyboard or a pipe. A secret is not shown as it is typed. */
export function questions(): Questions {
  const { stdin, stderr } = process;
  let isHidden = false;
  const output = new Writable({
    write: (chunk, _encoding, done) => (isHidden ? done() : void stderr.write(chunk, done)),
  });
  const reader = createInterface({ input: stdin, output, terminal: stdin.isTTY, historySize: 0 });
  let [keysTyped, linesTyped] = [0, 0];
  const countKey = (): void => void keysTyped++;
  stdin.on("keypress", countKey);
  reader
    .on("line", (line) => void (line.trim() !== "" && linesTyped++))
    .on("close", () => stdin.off("keypress", countKey));
  const lines = reader.on("SIGINT", () => reader.close())[Symbol.asyncIterator]();
  /** Waits for the rest of a paste, which would otherwise go to the shell. */
  const hasMore = async (first: number): Promise<boolean> => {
    for (let seen = -1; seen !== keysTyped; await sleep(PASTE_GAP_MS)) seen = keysTyped;
    return linesTyped > first + 1 || reader.line.trim() !== "";
  };
  return {
    async ask(question, { isSecret = false, otherwise = "Run it again, and answer.", fallback } = {}) {
      stderr.write(`${inert(question)}\n`);
      reader.setPrompt("");
      isHidden = isSecret;
      const before = linesTyped;
      const { value = "", done } = await lines.next();
      const isCutShort = isSecret && stdin.isTTY && (await hasMore(before));
      isHidden = false;
      if (isCutShort)
        throw new WakeloopError("E_USAGE", `That was several lines, and only one can be typed here. ${otherwise}`);
      if (value.trim() === "" && !done && fallback !== undefined) return fallback;
      if (value.trim() === "") throw new WakeloopError("E_USAGE", `That question got no answer. ${otherwise}`);
      return value.trim();
    },
    close: () => reader.close(),
  };
}
