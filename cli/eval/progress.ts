import type { Run } from "../../infra/eval/run-case.ts";
import { showNumber } from "../table.ts";
import { showProgress } from "../terminal.ts";

const WIDTH = 20;

/** A terminal gets one line that is rewritten. A pipe gets a line for each tenth of the runs. */
export function progressBar(total: number): (run: Run, tokens: number) => void {
  let [done, failed, errors, tenths] = [0, 0, 0, 0];
  const show = (tokens: number): void => {
    const bar = "#".repeat(Math.floor((done / total) * WIDTH)).padEnd(WIDTH, ".");
    showProgress(`[${bar}] ${done}/${total} runs, ${failed} failed, ${errors} in error, ${showNumber(tokens)} tokens`);
  };
  show(0);
  return ({ status }, tokens) => {
    if (status === "skipped") return;
    done++;
    if (status === "failed") failed++;
    if (status === "error") errors++;
    const reached = Math.floor((done * 10) / total);
    if (process.stderr.isTTY || reached > tenths) show(tokens);
    tenths = reached;
  };
}
