import { defineTool } from "wakeloop";
import * as z from "zod";

export const keepNote = defineTool({
  name: "keep_note",
  description: "Keep a note about the person, for every later conversation.",
  input: z.object({ topic: z.string().max(50), text: z.string() }),
  state: z.object({ notes: z.array(z.string()) }),
  idempotent: true,
  async run({ topic, text }, { store }) {
    await store.put(`note/${topic}`, text);
    return "Kept.";
  },
  async prepare({ store, state }) {
    const { entries } = await store.list<string>({ prefix: "note/", limit: 20 });
    const notes = entries.map(({ value }) => value);
    state.set("notes", notes);
  },
  promptPosition: ["before-input"],
  formatPrompt: ({ state }) => state.get("notes")?.join("\n"),
});
