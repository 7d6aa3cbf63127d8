import { type AwsPorts, portsAround, type Runtime } from "./runtime.ts";
import { dynamoTable } from "./table.ts";

export function connect(runtime: Runtime): AwsPorts {
  return portsAround(dynamoTable(runtime.env), runtime);
}
