import { inflateRawSync } from "node:zlib";
import * as sdk from "@aws-sdk/client-dynamodb";

/**
 * DynamoDB behind the SDK's commands, so that the real conditions and paging run. It keeps what has expired, serves a
 * read that is not consistent from the past, and refuses what is too large.
 */
export class Dynamo {
  /** Attributes, by partition key and sort key. */
  partitions = new Map();
  #earlier = new WeakMap();
  #world;

  constructor(world) {
    this.#world = world;
  }

  clientFor(around) {
    return {
      send: (command) => {
        const { input } = command;
        const { S: pk } =
          (input.Key ?? input.Item ?? input.RequestItems?.table.Keys[0])?.pk ?? input.ExpressionAttributeValues[":pk"];
        const [verb, perform] = this.#operationFor(command, pk);
        return around(`${verb} ${pk.slice(0, pk.indexOf("#"))}`, async () => perform(input));
      },
    };
  }

  items() {
    return [...this.partitions.values()].flatMap((partition) => [...partition.values()]);
  }

  valueOf({ body, blob }) {
    if (blob === undefined) return JSON.parse(inflateRawSync(body.B));
    const bytes = this.#world.cloud.blobs.objects.get(blob.S);
    return bytes && JSON.parse(inflateRawSync(bytes)).value;
  }

  #operationFor(command, pk) {
    const at = () => this.partitions.get(pk) ?? this.partitions.set(pk, new Map()).get(pk);
    if (command instanceof sdk.GetItemCommand)
      return ["get", (input) => ({ Item: this.#read(at().get(input.Key.sk.S), input) })];
    if (command instanceof sdk.QueryCommand) return ["query", (input) => this.#query(at(), input)];
    if (command instanceof sdk.PutItemCommand) return ["put", (input) => this.#put(at(), input)];
    if (command instanceof sdk.DeleteItemCommand) return ["delete", ({ Key }) => at().delete(Key.sk.S)];
    if (command instanceof sdk.BatchGetItemCommand) return ["peek", (input) => this.#peek(input.RequestItems.table)];
    if (command.input.ExpressionAttributeValues?.[":mark"]) return ["mark", (input) => this.#mark(at(), input)];
    if (command instanceof sdk.UpdateItemCommand) return ["add", (input) => this.#add(at(), input)];
    throw new Error(`Teach the simulation ${command.constructor.name}.`);
  }

  #read(item, { ConsistentRead }) {
    return ConsistentRead || !item || this.#world.random.chance(0.7) ? item : this.#earlier.get(item);
  }

  #peek(input) {
    const { Keys } = input;
    if (new Set(Keys.map((key) => JSON.stringify(key))).size < Keys.length) throw new Error("A key is named twice.");
    const isShort = Keys.length > 1 && this.#world.faultAt("page", ["short page"]);
    const size = isShort ? 1 + this.#world.random.below(Keys.length - 1) : Keys.length;
    const items = Keys.slice(0, size).flatMap(
      ({ pk, sk }) => this.#read(this.partitions.get(pk.S)?.get(sk.S), input) ?? [],
    );
    return { Responses: { table: items.reverse() }, UnprocessedKeys: { table: { Keys: Keys.slice(size) } } };
  }

  #mark(partition, { Key, ExpressionAttributeValues: { ":mark": mark } }) {
    partition.set(Key.sk.S, { ...Key, earlier: partition.get(Key.sk.S)?.mark ?? mark, mark });
  }

  #query(partition, input) {
    const { ExpressionAttributeValues: values, ExclusiveStartKey: start, Limit = Infinity } = input;
    const keys = [...partition.keys()].filter((sk) => (start ? sk > start.sk.S : sk >= values[":sk"].S)).sort();
    const isShort = keys.length > 0 && this.#world.faultAt("page", ["short page"]);
    const size = Math.min(Limit, isShort ? 1 + this.#world.random.below(keys.length) : Infinity);
    const page = keys.slice(0, size).map((sk) => partition.get(sk));
    return {
      Items: page.flatMap((item) => this.#read(item, input) ?? []),
      LastEvaluatedKey: page.length === size ? page.at(-1) : undefined,
    };
  }

  #put(partition, input) {
    const { Item } = input;
    const bytes = Item.pk.S.length + Item.sk.S.length + (Item.body?.B.length ?? 0);
    if (bytes > 400 * 1024 || Item.pk.S.length > 2048 || Item.sk.S.length > 1024) throw new Error("It is too large.");
    if (this.#world.faultAt("write", ["transaction conflict"]))
      throw new sdk.TransactionConflictException({ message: "injected", $metadata: {} });
    const old = partition.get(Item.sk.S);
    if (!holds(input, old)) throw new sdk.ConditionalCheckFailedException({ message: "failed", $metadata: {} });
    if (old?.attempt.S !== Item.attempt.S) {
      this.#earlier.set(Item, old);
      this.#world.history.notePut(Item, () => this.valueOf(Item));
    }
    partition.set(Item.sk.S, Item);
  }

  #add(partition, { Key, ExpressionAttributeValues: values }) {
    const total = Number(partition.get(Key.sk.S)?.total.N ?? 0) + Number(values[":amount"].N);
    partition.set(Key.sk.S, { ...Key, total: { N: String(total) } });
  }
}

function holds({ ConditionExpression, ExpressionAttributeNames: names, ExpressionAttributeValues: values }, item) {
  const isTrue = (clause) => {
    const [, absent] = /^attribute_not_exists\((.*)\)$/.exec(clause) ?? [];
    if (absent) return item?.[names[absent] ?? absent] === undefined;
    const [, name, comparison, value] = /^(#\w+) (=|<=) (:\w+)$/.exec(clause);
    const [stored, given] = [item?.[names[name]], values[value]];
    return comparison === "=" ? stored?.S === given.S : Number(stored?.N) <= Number(given.N);
  };
  return ConditionExpression?.split(" OR ").some(isTrue) ?? true;
}
