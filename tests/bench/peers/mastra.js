import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { DynamoDBStore } from "@mastra/dynamodb";
import { Memory } from "@mastra/memory";
import * as z from "zod";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "../agents/task.js";

const { OPENAI_BASE_URL: url, OPENAI_API_KEY: apiKey, AWS_ENDPOINT_URL: endpoint } = process.env;
const inputSchema = z.object({ entry: z.number() });
const storage = new DynamoDBStore({ name: "dynamodb", config: { id: "bench", tableName: "mastra", endpoint } });
const agent = new Agent({
  id: "bench",
  name: "bench",
  instructions: INSTRUCTIONS,
  model: { id: `bench/${MODEL}`, url, apiKey },
  tools: { lookup: createTool({ id: "lookup", description: DESCRIPTION, inputSchema, execute: lookUp }) },
  memory: new Memory({ storage }),
});

export async function handler({ session, text }) {
  return (await agent.generate(text, { memory: { thread: session, resource: "person" } })).text;
}
