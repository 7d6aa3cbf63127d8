import { defineTool } from "wakeloop";
import * as z from "zod";

export const keepNote = defineTool({
  name: "keep_note",
  description: "Keep a note about the person, for every later conversation.",
  input: z.object({ topic: z.string().max(50), text: z.string() }),
  mergeContext: true,
  idempotent: true,
  async run({ topic, text }, { store }) {
    await store.put(`note/${topic}`, text);
    return "Kept.";
  },
  // Scratch values end with the turn, so the next person in the session is never shown these.
  async prepare({ store, intermediate }) {
    const { entries } = await store.list<string>({ prefix: "note/", limit: 20 });
    intermediate.set("notes", entries.map(({ value }) => value).join("\n"));
  },
  promptPosition: ["before-input"],
  formatPrompt: ({ intermediate }) => intermediate.get("notes") as string | undefined,
});
