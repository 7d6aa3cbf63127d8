import { defineTool } from "wakeloop";

export const clearList = defineTool({
  name: "clear_list",
  description: "Remove every item from the shopping list.",
  approval: "always",
  async run(_input, { store }) {
    const { entries } = await store.agent.list({ prefix: "items/" });
    for (const { key } of entries) await store.agent.delete(key);
    return `Items removed: ${entries.length}.`;
  },
});
