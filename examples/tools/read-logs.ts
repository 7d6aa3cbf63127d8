import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { defineTool, type Tool, toolReturn } from "wakeloop";
import * as z from "zod";

export function readLogs(folder: string): Tool<{ day: string }> {
  return defineTool({
    name: "read_logs",
    description: "Read every log file of a day.",
    input: z.object({ day: z.iso.date() }),
    idempotent: true,
    async *run({ day }, ctx) {
      const names = (await readdir(join(folder, day))).sort();
      for (const name of names.filter((each) => each > (ctx.cursor ?? ""))) {
        yield toolReturn(`opening ${name}`, { category: "progress" });
        const text = await readFile(join(folder, day, name), "utf8");
        yield toolReturn(text, { category: "map", summary: name, cursor: name });
      }
      return "That was the last file. List the incidents.";
    },
  });
}
