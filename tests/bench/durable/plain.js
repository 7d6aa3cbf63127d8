// The moves of a turn with no framework, as the floor makes them. Each peer wraps them in steps of its own.
import { DynamoDBClient, PutItemCommand, paginateQuery } from "@aws-sdk/client-dynamodb";
import OpenAI from "openai";
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL } from "../agents/task.js";

const [openai, client] = [new OpenAI(), new DynamoDBClient()];
const TableName = "turns";
const parameters = { type: "object", properties: { entry: { type: "number" } }, required: ["entry"] };
const tools = [{ type: "function", function: { name: "lookup", description: DESCRIPTION, parameters } }];

export async function loadHistory(session) {
  const query = { KeyConditionExpression: "pk = :pk", ExpressionAttributeValues: { ":pk": { S: session } } };
  const history = [];
  for await (const { Items } of paginateQuery({ client }, { TableName, ConsistentRead: true, ...query }))
    history.push(...Items.flatMap(({ turn }) => JSON.parse(turn.S)));
  return history;
}

/** `position` is the length of the history before the turn, so a repeated write changes nothing. */
export async function saveTurn(session, position, turn) {
  const key = { pk: { S: session }, sk: { S: String(position).padStart(8, "0") } };
  await client.send(new PutItemCommand({ TableName, Item: { ...key, turn: { S: JSON.stringify(turn) } } }));
}

export async function askModel(history) {
  const messages = [{ role: "system", content: INSTRUCTIONS }, ...history];
  return (await openai.chat.completions.create({ model: MODEL, tools, messages })).choices[0].message;
}

export async function runCall({ id, function: call }) {
  return { role: "tool", tool_call_id: id, content: await lookUp(JSON.parse(call.arguments)) };
}
