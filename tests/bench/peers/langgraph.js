import { tool } from "@langchain/core/tools";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { ChatOpenAICompletions } from "@langchain/openai";
import { DynamoDBSaver } from "@rwai/langgraphjs-checkpoint-dynamodb";
import * as z from "zod";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "../agents/task.js";

const graph = createReactAgent({
  llm: new ChatOpenAICompletions({ model: MODEL, configuration: { baseURL: process.env.OPENAI_BASE_URL } }),
  prompt: INSTRUCTIONS,
  tools: [tool(lookUp, { name: "lookup", description: DESCRIPTION, schema: z.object({ entry: z.number() }) })],
  checkpointer: new DynamoDBSaver({ checkpointsTableName: "checkpoints", writesTableName: "writes" }),
});

export async function handler({ session, text }) {
  const input = { messages: [{ role: "user", content: text }] };
  const { messages } = await graph.invoke(input, { configurable: { thread_id: session } });
  return messages.at(-1).content;
}
