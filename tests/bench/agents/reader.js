import { defineAgent, defineTool, toolReturn } from "wakeloop";
import * as z from "zod";
import { options } from "./options.js";
import { readProse } from "./task.js";

const readFiles = defineTool({
  name: "read_files",
  description: "Read every file.",
  input: z.object({ files: z.number(), bytes: z.number() }),
  *run({ files, bytes }) {
    for (let file = 0; file < files; file++) {
      const text = `Start of file ${file}.\n${readProse(file * bytes, bytes)}\nEnd of file ${file}.`;
      yield toolReturn(text, { category: "map", summary: `file ${file}` });
    }
    return "That was the last file.";
  },
});

export default defineAgent({
  ...options,
  model: { ...options.model, contextTokens: 32_000 },
  tools: [readFiles],
  readParallel: Number(process.env.BENCH_READ_PARALLEL ?? 1),
});
