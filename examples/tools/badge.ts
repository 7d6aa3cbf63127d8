import { readFile } from "node:fs/promises";
import sharp from "sharp";
import { defineTool, toolReturn } from "wakeloop";
import * as z from "zod";

export const badge = defineTool({
  name: "badge",
  description: "Draw the team's badge in a colour.",
  input: z.object({ colour: z.string().describe("Such as #0a7 or teal"), pixels: z.int().min(16).max(1024) }),
  async run({ colour, pixels }) {
    const drawing = await readFile(new URL("./badge.svg", import.meta.url));
    const png = await sharp(drawing).resize(pixels).flatten({ background: colour }).png().toBuffer();
    return toolReturn(png, { category: "image" });
  },
});
