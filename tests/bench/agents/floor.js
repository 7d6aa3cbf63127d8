// No framework: the three SDKs that an agent behind a queue needs, and one item for each finished turn.
import { DynamoDBClient, PutItemCommand, paginateQuery } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import OpenAI from "openai";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "./task.js";

const [openai, client, sqs] = [new OpenAI(), new DynamoDBClient(), new SQSClient()];
const TableName = "turns";
const parameters = { type: "object", properties: { entry: { type: "number" } }, required: ["entry"] };
const tools = [{ type: "function", function: { name: "lookup", description: DESCRIPTION, parameters } }];

export const enqueue = (QueueUrl, MessageBody) => sqs.send(new SendMessageCommand({ QueueUrl, MessageBody }));

export async function handler({ session, text }) {
  const pk = { S: session };
  const query = { KeyConditionExpression: "pk = :pk", ExpressionAttributeValues: { ":pk": pk }, ConsistentRead: true };
  const messages = [{ role: "system", content: INSTRUCTIONS }];
  for await (const { Items } of paginateQuery({ client }, { TableName, ...query }))
    messages.push(...Items.flatMap(({ turn }) => JSON.parse(turn.S)));

  const start = messages.push({ role: "user", content: text }) - 1;
  while (messages.at(-1).role !== "assistant") {
    const [{ message }] = (await openai.chat.completions.create({ model: MODEL, tools, messages })).choices;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls ?? [])
      messages.push({ role: "tool", tool_call_id: id, content: await lookUp(JSON.parse(call.arguments)) });
  }
  const Item = { pk, sk: { S: String(start).padStart(8, "0") }, turn: { S: JSON.stringify(messages.slice(start)) } };
  await client.send(new PutItemCommand({ TableName, Item }));
  return messages.at(-1).content;
}
