import { testAgent } from "../../../../infra/testing/index.ts";
import { defineAgent } from "../../../../shared/index.ts";

export const reply = (text, rest) => ({ kind: "reply", text, calls: [], cut: false, ...rest });
export const calling = (tool, rest) => reply("", { calls: [{ providerId: "", tool, arguments: "{}" }], ...rest });
export const failing = (kind, rest) => ({ kind: "failure", class: kind, reason: "as planned", ...rest });

/** Like `setUp`, for what a script cannot say: usage, waits, cut replies. `respond` gets each request. */
export function setUpRaw(respond, options = {}) {
  const requests = [];
  const model = async (prompt, { role, isPlain, signal }) => {
    const request = { ...prompt, role, isPlain, signal, atMs: bot.clock.now(), text: JSON.stringify(prompt.messages) };
    requests.push(request);
    return respond(request, requests.length);
  };
  const agent = defineAgent({ name: "test", model: { contextTokens: 8000 }, ...options });
  const bot = testAgent(agent, { model: { model } });
  return { bot, requests };
}
