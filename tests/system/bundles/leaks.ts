import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import { clientConfig } from "../../../shared/aws/config.ts";

/** The text of every place where a secret must not be, by the place's name. */
export async function placesOf({ assembly, functions, warnings, model, adminEnv, objects }) {
  const items = [];
  const client = new DynamoDBClient(clientConfig(adminEnv, "DYNAMODB"));
  for await (const { Items } of paginateScan({ client }, { TableName: adminEnv.WAKELOOP_TABLE })) items.push(...Items);
  client.destroy();
  return {
    assembly: filesIn(assembly).join("\n"),
    output: [...Object.values(functions).map(({ output }) => output), ...warnings].join("\n"),
    prompts: JSON.stringify(model.requests),
    table: items.map(({ body, ...rest }) => JSON.stringify(rest) + (body ? inflateRawSync(body.B) : "")).join("\n"),
    bucket: filesIn(objects, (bytes, path) => (RAW.test(path) ? bytes : inflateRawSync(bytes))).join("\n"),
  };
}

export const holdersOf = (places, text) => Object.keys(places).filter((name) => places[name].includes(text));

/** Files are stored as they came, and all else is deflated. */
const RAW = /[\\/](bytes|upload)[\\/]/;

function filesIn(folder, open = (bytes) => bytes) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => entry.isFile() && !entry.name.endsWith(".partial"))
    .map(({ parentPath, name }) => open(readFileSync(join(parentPath, name)), parentPath));
}
