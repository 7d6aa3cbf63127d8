// For the frameworks that have no DynamoDB store: a session's whole history in one item.
import { DynamoDBClient, GetItemCommand, PutItemCommand } from "@aws-sdk/client-dynamodb";

const client = new DynamoDBClient();
const TableName = "sessions";

/** Runs `turn` on the history with `text` added. It returns `{ history, answer }`. */
export async function withHistory({ session, text }, turn) {
  const Key = { pk: { S: session } };
  const { Item } = await client.send(new GetItemCommand({ TableName, Key, ConsistentRead: true }));
  const { history, answer } = await turn([...JSON.parse(Item?.history.S ?? "[]"), { role: "user", content: text }]);
  await client.send(new PutItemCommand({ TableName, Item: { ...Key, history: { S: JSON.stringify(history) } } }));
  return answer;
}
