// Workflow's local World, in the benchmark's process, and a queue that pushes each message to the function.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";
import { createWorld } from "@workflow/world-local";
import { serve } from "../../../../infra/local/loopback.ts";

const CHUNK_BYTES = 4096;

/** Workflow has already encoded and compressed every payload. */
function payloadBytes(value) {
  if (value instanceof Uint8Array) return value.length;
  return value instanceof Object ? Object.values(value).reduce((total, each) => total + payloadBytes(each), 0) : 0;
}

/** A replay needs no step's input. Vercel's World leaves it out, and the local one does not. */
function withoutStepInput(event) {
  return event.eventType.startsWith("step_")
    ? { ...event, eventData: { ...event.eventData, input: undefined } }
    : event;
}

export async function host(newSandbox, world, cleanup) {
  const root = mkdtempSync(join(tmpdir(), "wakeloop-bench-world-"));
  cleanup.add(() => rmSync(root, { recursive: true, force: true }));
  /** The local World lists whole folders, so it would slow down if sessions shared one. */
  const newStore = () => createWorld({ dataDir: mkdtempSync(join(root, "session-")) });
  const [sessions, messages] = [new Map(), []];
  let current;

  /** Every call that the function may make. */
  const calls = {
    queue: enqueue,
    "runs.get": (...args) => current.store.runs.get(...args),

    async "events.list"(params) {
      const page = await current.store.events.list(params);
      return { ...page, data: page.data.map(withoutStepInput) };
    },

    async "events.create"(runId, event, params) {
      const { eventType, eventData } = event;
      // Either this or `run_started`, which has the same input, creates the run. It is billed there.
      if (eventType === "run_created") world.add({ writes: 1 });
      const result = await current.store.events.create(runId, event, params);
      // Starting a run that is already running only reads its log, and gives no event.
      if (eventType !== "run_created" && result.event !== undefined) {
        // A step that starts at once is created by the same request, which so makes two events.
        const operations = result.stepCreated || eventType === "run_started" ? 2 : 1;
        world.add({ writes: 1, operations, operationBytes: payloadBytes(eventData) });
      }
      if (eventType === "run_completed") current.turn.endedAtMs = performance.now();
      return { ...result, events: result.events?.map(withoutStepInput) };
    },

    /** Vercel's World sends what is needed of the run with its hook, and so saves a call that the local one costs. */
    async "hooks.getByToken"(...args) {
      const hook = await current.store.hooks.getByToken(...args);
      const { deploymentId, workflowName, specVersion, executionContext } = await current.store.runs.get(hook.runId);
      return {
        ...hook,
        resumeContext: { ...executionContext, deploymentId, workflowName, runSpecVersion: specVersion },
      };
    },

    async "streams.write"(runId, name, chunk) {
      await current.store.streams.write(runId, name, chunk);
      world.add({ writes: 1, operationBytes: chunk.length });
      current.turn.endedAtMs = performance.now();
    },

    async "streams.stored"(runId, name, startIndex) {
      const { data } = await current.store.streams.getChunks(runId, name);
      return data.slice(startIndex).map((chunk) => chunk.data);
    },
  };

  function enqueue(queueName, message, options) {
    if (options?.delaySeconds) throw new Error("Teach the benchmark a delayed message.");
    const messageId = crypto.randomUUID();
    const body = serialize([message, { queueName, messageId, attempt: 1 }]);
    // A send, a push and a delete. The first two are billed for each 4 KiB, and a send with a key twice.
    const chunks = Math.ceil(body.length / CHUNK_BYTES);
    world.add({ writes: 1, hops: 1, queueOperations: chunks * (options?.idempotencyKey ? 3 : 2) + 1 });
    const delivered = Promise.allSettled([...messages, world.delay()]).then(async () => {
      const { timeoutSeconds } = await flow.invoke({ route: "deliver", body: body.toString("base64") });
      if (timeoutSeconds !== undefined) throw new Error("The workflow gave its message back.");
    });
    messages.push(delivered.catch((error) => world.model.problems.push(error.message)));
    return { messageId };
  }

  const server = await serve(0, async (request, response) => {
    const { method, args } = deserialize(await buffer(request));
    world.add({ peerCalls: 1 });
    await world.delay();
    const reply = await Promise.try(calls[method], ...args).then(
      (result) => ({ result }),
      (error) => ({ error: { ...error, name: error.name, message: error.message } }),
    );
    response.end(serialize(reply));
  });
  cleanup.add(server.close);

  const { specVersion, capabilities } = newStore();
  const env = { BENCH_WORLD: JSON.stringify({ url: server.url, specVersion, capabilities }) };
  const [app, flow] = [newSandbox(env), newSandbox(env)];

  return {
    functions: { app, flow },
    asker: flow,
    async run(turns) {
      for (const turn of turns) {
        const { session, question: text } = turn;
        if (!sessions.has(session)) sessions.set(session, { store: newStore() });
        current = Object.assign(sessions.get(session), { turn });
        turn.sentAtMs = performance.now();
        current.runId = await app.invoke({ route: "post", session, text, runId: current.runId });
        for (const delivered of messages) await delivered;
        messages.length = 0;
      }
    },
    answerTo: () => app.invoke({ route: "get", runId: current.runId }),
  };
}
