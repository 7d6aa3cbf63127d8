import {
  type AttributeValue,
  BatchGetItemCommand,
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
import { coalesced } from "../base/async.ts";
import type { Condition, Item, Key, Table } from "../base/ports.ts";
import { FIRST_FORMAT, FORMAT_MAX } from "../storage/version.ts";
import { clientConfig, setting } from "./config.ts";

type Attributes = Record<string, AttributeValue>;

const BATCH_KEYS_MAX = 100;

export function dynamoTable(env: Environment): Table {
  const client = new DynamoDBClient({ ...clientConfig(env, "DYNAMODB"), cacheMiddleware: true });
  return tableOn(client, setting(env, "WAKELOOP_TABLE"));
}

export function tableOn(client: Pick<DynamoDBClient, "send">, TableName: string): Table {
  const keyOf = ({ pk, sk }: Key): Attributes => ({ pk: { S: pk }, sk: { S: sk } });
  const update = async (key: Key, expression: string, values: Attributes, expiresAtSeconds: number): Promise<void> => {
    const UpdateExpression = `SET #format = :format, #expiresAt = :expiresAt${expression}`;
    await client.send(
      new UpdateItemCommand({
        TableName,
        Key: keyOf(key),
        UpdateExpression,
        ExpressionAttributeNames: Object.fromEntries(
          [...UpdateExpression.matchAll(/#(\w+)/g)].map(([placeholder, name]) => [placeholder, name ?? ""]),
        ),
        ExpressionAttributeValues: {
          ...values,
          ":format": { N: String(FIRST_FORMAT) },
          ":expiresAt": { N: String(expiresAtSeconds) },
        },
      }),
    );
  };
  const peekAll = async (keys: Key[]): Promise<(Item | undefined)[]> => {
    const found = new Map<string, Item>();
    // DynamoDB refuses a key that is named twice. It may put some off, but throws where it could read none.
    let Keys = [...new Map(keys.map(keyOf).map((key) => [idOf(key), key])).values()];
    while (Keys.length > 0) {
      const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
      const { Responses, UnprocessedKeys } = await client.send(new BatchGetItemCommand({ RequestItems }));
      for (const item of Responses?.[TableName] ?? []) found.set(idOf(item), toItem(item));
      Keys = UnprocessedKeys?.[TableName]?.Keys ?? [];
    }
    return keys.map((key) => found.get(idOf(keyOf(key))));
  };
  return {
    async get(key) {
      const { Item } = await client.send(new GetItemCommand({ TableName, Key: keyOf(key), ConsistentRead: true }));
      return Item && toItem(Item);
    },

    peek: coalesced(peekAll, BATCH_KEYS_MAX),

    add: (key, amount, expiresAtSeconds) =>
      update(key, " ADD #total :amount", { ":amount": { N: String(amount) } }, expiresAtSeconds),

    mark: (key, mark, expiresAtSeconds) =>
      update(
        key,
        ", #earlier = if_not_exists(#mark, :mark), #mark = :mark",
        { ":mark": { S: mark } },
        expiresAtSeconds,
      ),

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

function idOf({ pk, sk }: Attributes): string {
  return JSON.stringify([pk?.S, sk?.S]);
}

/** A missing attribute becomes a value that fails when the item is decoded, with an error that names the item. */
function toItem({ pk, sk, format, attempt, body, blob, expiresAt, total, earlier, mark }: Attributes): Item {
  return {
    pk: pk?.S ?? "",
    sk: sk?.S ?? "",
    format: Number(format?.N ?? 0),
    attempt: attempt?.S ?? "",
    body: blob?.S === undefined ? (body?.B ?? new Uint8Array()) : { blob: blob.S },
    ...(expiresAt !== undefined && { expiresAtSeconds: Number(expiresAt.N) }),
    ...(total !== undefined && { total: Number(total.N) }),
    ...(mark !== undefined && { marks: [earlier?.S ?? "", mark.S ?? ""] }),
  };
}
