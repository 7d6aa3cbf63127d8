import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serveGateway } from "../../../infra/local/services/gateway.ts";
import { lambdaListener } from "../../../infra/local/services/lambda.ts";
import { s3Listener } from "../../../infra/local/services/s3.ts";
import { sqsListener } from "../../../infra/local/services/sqs.ts";
import { ssmListener } from "../../../infra/local/services/ssm.ts";
import { REGION } from "../../system/bundles/template.ts";
import { startDynamo } from "./dynamo.ts";
import { startModel } from "./model.ts";

const WRITE = /\.(Put|Update|Delete|BatchWrite|TransactWrite)Item|\.SendMessage/;
const nothingUsed = () => ({
  dynamodb: 0,
  sqs: 0,
  s3: 0,
  ssm: 0,
  lambda: 0,
  hops: 0,
  writes: 0,
  writeUnits: 0,
  readUnits: 0,
});

/**
 * All that one contestant can reach: a model and AWS, on loopback. Requests are always counted. Units are counted
 * only if `isMetered`, since that slows each request.
 */
export async function startWorld({ root, tables, isMetered }, cleanup) {
  const [model, dynamo] = [await startModel(), await startDynamo(tables, cleanup)];
  cleanup.add(model.close);
  const world = { model, queues: new Map(), parameters: new Map(), used: nothingUsed(), delayMs: 0 };

  async function bill(units) {
    const { writeUnits = 0, readUnits = 0 } = await units.catch((error) => model.problems.push(error.message));
    world.used.writeUnits += writeUnits;
    world.used.readUnits += readUnits;
  }
  let lastId = 0;
  const listeners = {
    dynamodb: isMetered ? dynamo.metered(bill) : dynamo.plain,
    sqs: sqsListener({ queues: world.queues, nextId: () => String(++lastId), save() {} }),
    s3: s3Listener(mkdtempSync(join(root, "objects-"))),
    ssm: ssmListener(world.parameters),
    lambda: lambdaListener((arn, event) => world.invoke(arn, event)),
  };
  const counted = Object.entries(listeners).map(([service, listener]) => [
    service,
    async (request, response) => {
      world.used[service] += 1;
      if (WRITE.test(request.headers["x-amz-target"])) world.used.writes += 1;
      await world.delay();
      return listener(request, response);
    },
  ]);
  const token = crypto.randomUUID();
  const gateway = await serveGateway(Object.fromEntries(counted), token);
  cleanup.add(gateway.close);

  return Object.assign(world, {
    /** What Lambda would set, and the two things that it would not: AWS's address, and the text for `lookup`. */
    env: {
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: "local",
      AWS_SECRET_ACCESS_KEY: "local",
      AWS_SESSION_TOKEN: token,
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_ENDPOINT_URL: gateway.url,
      BENCH_PROSE: join(root, "prose.txt"),
    },
    /** Every service call and every delivery waits for this. */
    delay: () => world.delayMs > 0 && sleep(world.delayMs),
    /** Counts what a contestant's own services did. */
    add(counts) {
      for (const [name, count] of Object.entries(counts)) world.used[name] = (world.used[name] ?? 0) + count;
    },
    /** What has been used since the last time. */
    take() {
      const { used } = world;
      world.used = nothingUsed();
      return { ...used, requests: used.dynamodb + used.sqs + used.s3 + used.ssm + used.lambda };
    },
  });
}
