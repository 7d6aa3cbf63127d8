import { defineTool } from "wakeloop";
import * as z from "zod";

export const closeTicket = defineTool({
  name: "close_ticket",
  description: "Put a ticket away and tell the operations chat.",
  input: z.object({ id: z.string() }),
  approval: "after-untrusted",
  mergeContext: true,
  run({ id }, { intermediate, neural }) {
    neural.emit("ticket.closed", id);
    neural.send("http:ops", `${intermediate.person.id} closed ticket ${id}.`);
    return "Closed.";
  },
});
