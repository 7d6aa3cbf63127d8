import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { checkServices, exportServices, restartService } from "./tools.ts";

export default defineAgent({
  name: "web-chat",
  instructions: ({ person }) =>
    `You help the ${person.claims.team} team look after its services. Be brief, and write plain text without Markdown.`,
  tools: [checkServices, restartService, exportServices],
  channels: [
    http({
      jwt: { secret: secret("WEB_CHAT_JWT_SECRET"), issuer: "web-chat-sign-in", audience: "web-chat" },
      cors: [process.env.WEB_CHAT_ORIGIN ?? "http://127.0.0.1:5173"],
    }),
  ],
});
