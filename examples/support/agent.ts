import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { handoff, knowledge, skills } from "wakeloop/tools";
import * as z from "zod";
import { maskCards } from "./cards.ts";
import { accountTools, expedite, listOrders, refund } from "./tools.ts";

export default defineAgent({
  name: "support",
  instructions: ({ person }) =>
    `You help a customer of a tea shop, who is on the ${person.claims.plan ?? "free"} plan. Be brief and kind.`,
  output: z.object({
    answer: z.string().describe("What the customer reads."),
    resolved: z.boolean().describe("Whether they need nothing more."),
  }),
  hooks: {
    onMessage: ({ text }) => ({ text: maskCards(text) }),
    beforeTool: ({ isGroup }) => (isGroup ? { deny: "Orders are discussed only in a private chat." } : undefined),
    afterTool: ({ value }) => ({ value: maskCards(value) }),
    beforeReply: ({ output }) => {
      const answer = maskCards(output.answer);
      return { text: answer, output: { ...output, answer } };
    },
  },
  tools: [
    listOrders,
    expedite,
    refund,
    accountTools,
    handoff({ to: "http:staff" }),
    skills({ folder: "skills" }),
    knowledge({ folder: "help", description: "Search the help centre: delivery, payment, plans, and making tea." }),
  ],
  people: { ana: { ids: ["http:ana"], claims: { plan: "pro" } } },
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
