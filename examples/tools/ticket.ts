import { defineTool, secret } from "wakeloop";
import * as z from "zod";

export const openTicket = defineTool({
  name: "open_ticket",
  description: "Load a ticket and keep it in view.",
  input: z.object({ id: z.string() }),
  state: z.object({ ticket: z.string() }),
  secrets: { tracker: secret("TRACKER_URL") },
  cache: { maxSize: 20, ttlSeconds: 60 },
  untrusted: true,
  promptPosition: ["before-input"],
  formatPrompt: ({ state }) => state.get("ticket"),
  on: { "ticket.closed": (_id, { state }) => state.delete("ticket") },
  async run({ id }, ctx) {
    let ticket = await ctx.cache.get<string>(id);
    if (ticket === undefined) {
      const response = await fetch(`${ctx.secrets.tracker}?id=${encodeURIComponent(id)}`, { signal: ctx.signal });
      if (!response.ok) throw new Error(`The tracker answered ${response.status}.`);
      ticket = await response.text();
      await ctx.cache.set(id, ticket);
    }
    ctx.state.set("ticket", ticket);
    return "Loaded.";
  },
});
