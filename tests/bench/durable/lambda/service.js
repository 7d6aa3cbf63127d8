// AWS's local runner, in the benchmark's process. The function has its own, and checkpoints with the real Lambda client.
import { json } from "node:stream/consumers";
import { LocalDurableTestRunner } from "@aws/durable-execution-sdk-js-testing";
import { sendJson, serve } from "../../../../infra/local/loopback.ts";

/** Lambda's API gives a time in seconds. */
function inSeconds(key, value) {
  return this[key] instanceof Date ? this[key].getTime() / 1000 : value;
}
const onWire = (value) => JSON.parse(JSON.stringify(value, inSeconds));
const bytesOf = (payload = "") => Buffer.byteLength(payload);

/** It counts operations and bytes as "How durable operations are metered" in Lambda's guide says. */
export async function host(newSandbox, world, cleanup) {
  await LocalDurableTestRunner.setupTestEnvironment();
  cleanup.add(() => LocalDurableTestRunner.teardownTestEnvironment());
  let execution;

  const server = await serve(0, async (request, response) => {
    if (!request.url.endsWith("/checkpoint")) throw new Error(`Teach the benchmark ${request.url}.`);
    const input = await json(request);
    world.add({ peerCalls: 1, writes: 1 });
    for (const { Action, Payload } of input.Updates)
      world.add({ operations: Action === "START" ? 0 : 1, operationBytes: bytesOf(Payload) });
    await world.delay();
    const { durableExecutionClient, DurableExecutionArn } = execution;
    sendJson(response, 200, onWire(await durableExecutionClient.checkpoint({ ...input, DurableExecutionArn })));
  });
  cleanup.add(server.close);
  const agent = newSandbox({ AWS_ENDPOINT_URL_LAMBDA: server.url });

  async function play(turn) {
    async function handlerFunction(event) {
      execution = event;
      world.add({ hops: 1 });
      await world.delay();
      const output = await agent.invoke(onWire({ ...event, durableExecutionClient: undefined }));
      // The runner lingers for 100 ms after this, which Lambda would not.
      turn.endedAtMs = performance.now();
      world.add({ writes: 1, operationBytes: bytesOf(output.Result) });
      return output;
    }
    const payload = { session: turn.session, text: turn.question };
    turn.sentAtMs = performance.now();
    world.add({ peerCalls: 1, writes: 1, operations: 1, operationBytes: bytesOf(JSON.stringify(payload)) });
    await world.delay();
    turn.returned = (await new LocalDurableTestRunner({ handlerFunction }).run({ payload })).getResult();
  }

  return {
    functions: { agent },
    asker: agent,
    async run(turns) {
      for (const turn of turns) await play(turn);
    },
    answerTo: ({ returned }) => returned,
  };
}
