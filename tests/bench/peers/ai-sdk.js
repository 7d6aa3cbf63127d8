import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import * as z from "zod";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "../agents/task.js";
import { withHistory } from "./history.js";

const settings = {
  model: createOpenAI().chat(MODEL),
  system: INSTRUCTIONS,
  tools: { lookup: tool({ description: DESCRIPTION, inputSchema: z.object({ entry: z.number() }), execute: lookUp }) },
  stopWhen: stepCountIs(50),
};

export const handler = (event) =>
  withHistory(event, async (messages) => {
    const { text, responseMessages } = await generateText({ ...settings, messages });
    return { history: [...messages, ...responseMessages], answer: text };
  });
