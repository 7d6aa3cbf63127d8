import { scriptedModel, testAgent } from "../../infra/testing/index.ts";
import { defineAgent, defineTool } from "../../shared/index.ts";

export const tool = (name, run, options = {}) =>
  defineTool({ name, description: `The ${name} tool.`, run, ...options });

/** An in-memory agent and its scripted model. */
export function setUp(script, { notes, secrets, window = 8000, ...options } = {}) {
  const model = scriptedModel(script, { notes });
  const agent = defineAgent({ name: "test", instructions: "Be of use.", model: { contextTokens: window }, ...options });
  return { model, agent, bot: testAgent(agent, { model, secrets }) };
}

export const resultsIn = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text);
export const textIn = (request) => request.messages.map(({ text }) => text).join("\n");
export const readings = (model) => model.requests.filter(({ purpose }) => purpose === "read");

/** What the model is told when it calls this tool once. */
export async function resultOf(theTool, input, options = {}) {
  const { bot, model } = setUp([{ call: theTool.name, input }, "Done."], { tools: [theTool], ...options });
  await bot.send("Go.");
  return resultsIn(model.requests.at(-1))[0];
}

/** A promise, with the function that resolves it. */
export function gate() {
  const state = {};
  state.opened = new Promise((open) => Object.assign(state, { open }));
  return state;
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
