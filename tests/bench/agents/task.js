// What every contestant is given.
import { closeSync, openSync, readSync } from "node:fs";

export const INSTRUCTIONS = "You are a helpful assistant.";
export const MODEL = "bench-model";
export const DESCRIPTION = "Look up an entry of the manual.";

export function readProse(offset, bytes) {
  const [file, buffer] = [openSync(process.env.BENCH_PROSE), Buffer.alloc(bytes)];
  readSync(file, buffer, 0, bytes, offset);
  closeSync(file);
  return buffer.toString();
}

export const lookUp = async ({ entry }) => readProse(entry, 1000);
