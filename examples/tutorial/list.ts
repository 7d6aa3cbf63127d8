import { defineTool } from "wakeloop";
import * as z from "zod";

export const addItem = defineTool({
  name: "add_item",
  description: "Add an item to the shopping list.",
  input: z.object({ item: z.string().min(1).max(100) }),
  idempotent: true,
  async run({ item }, { store }) {
    await store.agent.put(`items/${item}`, item);
    return `Added ${item}.`;
  },
});

export const showList = defineTool({
  name: "show_list",
  description: "Show the shopping list.",
  idempotent: true,
  async run(_input, { store }) {
    const { entries } = await store.agent.list<string>({ prefix: "items/" });
    return entries.map(({ value }) => value).join(", ") || "The list is empty.";
  },
});
