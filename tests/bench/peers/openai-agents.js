import { Agent, OpenAIChatCompletionsModel, Runner, tool } from "@openai/agents";
import OpenAI from "openai";
import * as z from "zod";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "../agents/task.js";
import { withHistory } from "./history.js";

const parameters = z.object({ entry: z.number() });
const runner = new Runner({ tracingDisabled: true });
const agent = new Agent({
  name: "bench",
  instructions: INSTRUCTIONS,
  model: new OpenAIChatCompletionsModel(new OpenAI(), MODEL),
  tools: [tool({ name: "lookup", description: DESCRIPTION, parameters, execute: lookUp })],
});

export const handler = (event) =>
  withHistory(event, async (items) => {
    const { history, finalOutput } = await runner.run(agent, items);
    return { history, answer: finalOutput };
  });
