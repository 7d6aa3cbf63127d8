import { DynamoDBClient, GetItemCommand } from "@aws-sdk/client-dynamodb";
import type { Environment } from "../shared/agent/model-settings.ts";
import { clientConfig, setting } from "../shared/aws/config.ts";
import { WakeloopError } from "../shared/base/errors.ts";
import type { Clock } from "../shared/base/ports.ts";
import { systemClock } from "../shared/base/time/clock.ts";
import { pauseKey } from "../shared/storage/keys.ts";

/** A `Date` header is cut to the second. */
const RESOLUTION_MS = 1000;

/** The functions' time, whatever this machine's clock says. It is never behind theirs, and at most `leadMs` ahead. */
export async function awsClock(env: Environment, agent: string): Promise<Clock & { leadMs: number }> {
  const { pk, sk } = pauseKey(agent);
  const command = new GetItemCommand({
    TableName: setting(env, "WAKELOOP_TABLE"),
    Key: { pk: { S: pk }, sk: { S: sk } },
  });
  let [dateMs, sentMs] = [Number.NaN, 0];
  command.middlewareStack.add(
    (next) => async (args) => {
      sentMs = performance.now();
      const result = await next(args);
      dateMs = Date.parse((result.response as { headers: Record<string, string> }).headers.date ?? "");
      return result;
    },
    { step: "deserialize" },
  );
  await new DynamoDBClient(clientConfig(env, "DYNAMODB")).send(command);
  if (Number.isNaN(dateMs))
    throw new WakeloopError(
      "E_AWS",
      "DynamoDB's answer has no Date header. Check any proxy between. Nothing was changed.",
    );
  return {
    now: () => Math.ceil(dateMs + RESOLUTION_MS + performance.now() - sentMs),
    sleep: systemClock.sleep,
    leadMs: Math.ceil(RESOLUTION_MS + performance.now() - sentMs),
  };
}
