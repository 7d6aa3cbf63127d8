import { defineTool, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import * as z from "zod";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "./task.js";

export const options = {
  name: "bench",
  instructions: INSTRUCTIONS,
  model: { id: MODEL, contextTokens: 128_000 },
  tools: [
    defineTool({ name: "lookup", description: DESCRIPTION, input: z.object({ entry: z.number() }), run: lookUp }),
  ],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
  // Both are still counted and checked. At their defaults, a thousand turns in a minute would trip them.
  limits: { tokensPerDay: 10_000_000_000, messagesPerMinute: 1_000_000 },
};
