import { defineAgent, defineTool, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import * as z from "zod";

const currentTime = defineTool({
  name: "current_time",
  description: "Tell the date and time in a time zone.",
  input: z.object({ timeZone: z.string().default("UTC").describe("An IANA name, such as Europe/Berlin.") }),
  idempotent: true,
  run: ({ timeZone }) => new Date().toLocaleString("en-GB", { timeZone, dateStyle: "full", timeStyle: "long" }),
});

export default defineAgent({
  name: "assistant",
  instructions: "You are a brief and helpful assistant.",
  tools: [currentTime],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
