import { once } from "node:events";
import { Agent, request as send } from "node:http";
import { text } from "node:stream/consumers";
import { serve } from "../../../infra/local/loopback.ts";
import { embeddedDynamo } from "../../../infra/local/services/dynamodb.ts";
import { itemBytes, readUnitsOf, writeUnitsOf } from "../../support/units.ts";
import { sum } from "./statistics.ts";

/** dynalite wants a signature, and checks only its form. */
const HEADERS = {
  "content-type": "application/x-amz-json-1.0",
  "x-amz-date": "20260101T000000Z",
  authorization:
    "AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0",
};

/**
 * dynalite, in memory, with `tables`: by name, `{ keys, indexes }`, each index being its keys by its name.
 * `plain` serves it as it is. `metered(bill)` gives a slower listener, which reports each request's units.
 */
export async function startDynamo(tables, cleanup) {
  const dynamo = embeddedDynamo(undefined);
  const [server, agent] = [await serve(0, dynamo.listener), new Agent({ keepAlive: true })];
  cleanup.add(() => server.close().then(dynamo.close));

  async function call(operation, body) {
    const headers = { ...HEADERS, "x-amz-target": `DynamoDB_20120810.${operation}` };
    const [response] = await once(send(server.url, { method: "POST", headers, agent }).end(body), "response");
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  const ask = async (operation, input) => JSON.parse((await call(operation, JSON.stringify(input))).body);

  for (const [TableName, table] of Object.entries(tables)) {
    await ask("CreateTable", { TableName, ...definitionOf(table) });
    while ((await ask("DescribeTable", { TableName })).Table.TableStatus !== "ACTIVE");
  }

  const unitsOf = meter(tables, ask);
  const metered = (bill) => async (request, response) => {
    const [operation, input] = [request.headers["x-amz-target"].split(".")[1], await text(request)];
    const { status, headers, body } = await call(operation, input);
    await bill(unitsOf(operation, JSON.parse(input), JSON.parse(body)));
    response.writeHead(status, headers).end(body);
  };
  return { plain: dynamo.listener, metered };
}

function definitionOf({ keys, indexes = {} }) {
  const schemaOf = (names) => names.map((AttributeName, at) => ({ AttributeName, KeyType: ["HASH", "RANGE"][at] }));
  const global = Object.entries(indexes).map(([IndexName, names]) => ({
    IndexName,
    KeySchema: schemaOf(names),
    Projection: { ProjectionType: "ALL" },
  }));
  return {
    BillingMode: "PAY_PER_REQUEST",
    KeySchema: schemaOf(keys),
    AttributeDefinitions: [keys, ...Object.values(indexes)]
      .flat()
      .map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    ...(global.length > 0 && { GlobalSecondaryIndexes: global }),
  };
}

/** It throws for a request whose units cannot be told from what is on the wire. */
function meter(tables, ask) {
  const sizes = new Map();

  /** A put whose condition fails is billed all the same. An index is billed as the table is. */
  function write(table, key, item, isStored = true) {
    const { keys, indexes = {} } = tables[table];
    const id = JSON.stringify([table, keys.map((name) => key[name])]);
    const units = writeUnitsOf(itemBytes(item), sizes.get(id) ?? 0);
    if (!isStored) return units;
    sizes.set(id, itemBytes(item));
    return units * (1 + Object.values(indexes).filter(([name]) => item?.[name]).length);
  }

  return async (operation, input, output) => {
    const { TableName, Key, Item, ConsistentRead, ProjectionExpression } = input;
    const isDone = output.__type === undefined;
    if (!isDone && !output.__type.endsWith("ConditionalCheckFailedException"))
      throw new Error(`${operation} failed: ${output.message ?? output.__type}`);
    if (ProjectionExpression !== undefined || output.Count !== output.ScannedCount)
      throw new Error(`Teach the meter a ${operation} that returns less than it reads.`);
    switch (operation) {
      case "GetItem":
      case "Query":
        return { readUnits: readUnitsOf(...(output.Items ?? [output.Item]).map(itemBytes)) / (ConsistentRead ? 1 : 2) };
      case "BatchGetItem": {
        // Each key is billed by itself, also where there is no item.
        const units = Object.entries(input.RequestItems).map(([table, { Keys, ConsistentRead: isConsistent }]) => {
          const items = output.Responses[table];
          return (
            (sum(items.map((item) => readUnitsOf(itemBytes(item)))) + Keys.length - items.length) /
            (isConsistent ? 1 : 2)
          );
        });
        return { readUnits: sum(units) };
      }
      case "PutItem":
      case "DeleteItem":
        return { writeUnits: write(TableName, Key ?? Item, Item, isDone) };
      case "UpdateItem":
        return { writeUnits: write(TableName, Key, (await ask("GetItem", { TableName, Key })).Item, isDone) };
      case "BatchWriteItem": {
        const units = Object.entries(input.RequestItems).flatMap(([table, requests]) =>
          requests.map(({ PutRequest: put, DeleteRequest: gone }) => write(table, put?.Item ?? gone.Key, put?.Item)),
        );
        return { writeUnits: sum(units) };
      }
      case "DescribeTable":
        return {};
      default:
        throw new Error(`Teach the meter ${operation}.`);
    }
  };
}
