import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { WakeloopError } from "../shared/errors.ts";

export interface Questions {
  /** `otherwise` says what to do where nobody is there to answer. `fallback` is what an empty line means. */
  ask(question: string, options?: { isSecret?: boolean; otherwise?: string; fallback?: string }): Promise<string>;
  close(): void;
}

/** Takes a line for each question, from the keyboard or a pipe. A secret is not shown as it is typed. */
export function questions(): Questions {
  const { stdin, stderr } = process;
  let isHidden = false;
  const output = new Writable({
    write: (chunk, _encoding, done) => (isHidden ? done() : void stderr.write(chunk, done)),
  });
  const reader = createInterface({ input: stdin, output, terminal: stdin.isTTY, historySize: 0 });
  const lines = reader.on("SIGINT", () => reader.close())[Symbol.asyncIterator]();
  return {
    async ask(question, { isSecret = false, otherwise = "Run it again, and answer.", fallback } = {}) {
      stderr.write(`${question}\n`);
      reader.setPrompt("");
      isHidden = isSecret;
      const { value = "", done } = await lines.next();
      isHidden = false;
      if (value.trim() === "" && !done && fallback !== undefined) return fallback;
      if (value.trim() === "") throw new WakeloopError("E_USAGE", `That question got no answer. ${otherwise}`);
      return value.trim();
    },
    close: () => reader.close(),
  };
}
