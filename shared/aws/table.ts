import {
  type AttributeValue,
  ConditionalCheckFailedException,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  type PutItemCommandInput,
  QueryCommand,
  UpdateItemCommand,
} from "@aws-sdk/client-dynamodb";
import type { Environment } from "../agent/model-settings.ts";
import type { Condition, Item, Key, Table } from "../base/ports.ts";
import { FIRST_FORMAT, FORMAT_MAX } from "../storage/version.ts";
import { clientConfig, setting } from "./config.ts";

type Attributes = Record<string, AttributeValue>;

export function dynamoTable(env: Environment): Table {
  const client = new DynamoDBClient({ ...clientConfig(env, "DYNAMODB"), cacheMiddleware: true });
  return tableOn(client, setting(env, "WAKELOOP_TABLE"));
}

export function tableOn(client: Pick<DynamoDBClient, "send">, TableName: string): Table {
  const keyOf = ({ pk, sk }: Key): Attributes => ({ pk: { S: pk }, sk: { S: sk } });
  const read = async (key: Key): Promise<Attributes | undefined> =>
    (await client.send(new GetItemCommand({ TableName, Key: keyOf(key), ConsistentRead: true }))).Item;
  return {
    get: (key) => read(key).then((attributes) => attributes && toItem(attributes)),

    total: (key) => read(key).then((attributes) => Number(attributes?.total?.N ?? 0)),

    async add(key, amount, expiresAtSeconds) {
      await client.send(
        new UpdateItemCommand({
          TableName,
          Key: keyOf(key),
          UpdateExpression: "ADD #total :amount SET #format = :format, #expiresAt = :expiresAt",
          ExpressionAttributeNames: { "#total": "total", "#format": "format", "#expiresAt": "expiresAt" },
          ExpressionAttributeValues: {
            ":amount": { N: String(amount) },
            ":format": { N: String(FIRST_FORMAT) },
            ":expiresAt": { N: String(expiresAtSeconds) },
          },
        }),
      );
    },

    async put(item, condition) {
      try {
        await client.send(new PutItemCommand({ TableName, Item: toAttributes(item), ...expression(item, condition) }));
        return true;
      } catch (error) {
        if (error instanceof ConditionalCheckFailedException) return false;
        throw error;
      }
    },

    async delete(key) {
      await client.send(new DeleteItemCommand({ TableName, Key: keyOf(key) }));
    },

    async *query({ pk, sk }, Limit) {
      let ExclusiveStartKey: Attributes | undefined;
      do {
        const page = await client.send(
          new QueryCommand({
            TableName,
            KeyConditionExpression: "pk = :pk AND sk >= :sk",
            ExpressionAttributeValues: { ":pk": { S: pk }, ":sk": { S: sk } },
            ConsistentRead: true,
            ExclusiveStartKey,
            Limit,
          }),
        );
        yield* (page.Items ?? []).map(toItem);
        ExclusiveStartKey = page.LastEvaluatedKey;
      } while (ExclusiveStartKey !== undefined);
    },
  };
}

/** When a reply is lost the SDK sends the put again. It then finds its own attempt id, and has not lost a race. */
function expression(item: Item, condition: Condition): Partial<PutItemCommandInput> {
  if (condition === "always") {
    return {
      ConditionExpression: "attribute_not_exists(#format) OR #format <= :format",
      ExpressionAttributeNames: { "#format": "format" },
      ExpressionAttributeValues: { ":format": { N: String(FORMAT_MAX) } },
    };
  }
  const isNew = condition === "if-absent";
  return {
    ConditionExpression: `${isNew ? "attribute_not_exists(pk)" : "#attempt = :expected"} OR #attempt = :own`,
    ExpressionAttributeNames: { "#attempt": "attempt" },
    ExpressionAttributeValues: {
      ":own": { S: item.attempt },
      ...(!isNew && { ":expected": { S: condition.ifAttempt } }),
    },
  };
}

function toAttributes({ pk, sk, format, attempt, body, expiresAtSeconds }: Item): Attributes {
  return {
    pk: { S: pk },
    sk: { S: sk },
    format: { N: String(format) },
    attempt: { S: attempt },
    ...("blob" in body ? { blob: { S: body.blob } } : { body: { B: body } }),
    ...(expiresAtSeconds !== undefined && { expiresAt: { N: String(expiresAtSeconds) } }),
  };
}

/** A missing attribute becomes a value that fails when the item is decoded, with an error that names the item. */
function toItem({ pk, sk, format, attempt, body, blob, expiresAt }: Attributes): Item {
  return {
    pk: pk?.S ?? "",
    sk: sk?.S ?? "",
    format: Number(format?.N ?? 0),
    attempt: attempt?.S ?? "",
    body: blob?.S === undefined ? (body?.B ?? new Uint8Array()) : { blob: blob.S },
    ...(expiresAt !== undefined && { expiresAtSeconds: Number(expiresAt.N) }),
  };
}
