import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { runCode } from "wakeloop/tools";

export default defineAgent({
  name: "analyst",
  instructions:
    "You analyse the spreadsheets that people send. Work out every figure with run_code, never in your head. " +
    "Send a chart and a CSV table of the result, and say in a few sentences what they show and which rows you left out.",
  tools: [runCode()],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
