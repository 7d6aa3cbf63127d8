// What Vercel gives a function: `waitUntil`, and a World, which is Workflow's name for its storage and queue.
// This World passes each call to service.js, so that the storage's work is not in the function's process.
import { once } from "node:events";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";
import { setWorld } from "workflow/runtime";

const { url, ...facts } = JSON.parse(process.env.BENCH_WORLD);

async function call(method, ...args) {
  const [response] = await once(request(url, { method: "POST" }).end(serialize({ method, args })), "response");
  const { result, error } = deserialize(await buffer(response));
  if (error !== undefined) throw Object.assign(new Error(), error);
  return result;
}

const remote = (method) => call.bind(null, method);

setWorld({
  ...facts,
  getDeploymentId: async () => "bench",
  queue: remote("queue"),
  createQueueHandler: (_prefix, handle) => async (delivery) =>
    Response.json((await handle(...deserialize(Buffer.from(await delivery.arrayBuffer())))) ?? {}),
  runs: { get: remote("runs.get") },
  hooks: { getByToken: remote("hooks.getByToken") },
  events: {
    list: remote("events.list"),
    // The observer is optional, for a World that sends a log in pieces.
    create: (runId, event, { replayEventObserver: _, ...params } = {}) => call("events.create", runId, event, params),
  },
  streams: {
    write: remote("streams.write"),
    get: async (...args) => ReadableStream.from(await call("streams.stored", ...args)),
  },
});

const background = [];
globalThis[Symbol.for("@vercel/request-context")] = { get: () => ({ waitUntil: (work) => background.push(work) }) };

/** `flow` loads the queue's consumer that Workflow's builder made. `post` and `get` are the app's own routes. */
export function handlerOf({ flow, post, get }) {
  async function deliver({ body }) {
    const delivery = new Request(`${url}/flow`, { method: "POST", body: Buffer.from(body, "base64") });
    return (await (await flow()).POST(delivery)).json();
  }
  return async (event) => {
    const result = await { deliver, post, get }[event.route](event);
    while (background.length > 0) await background.pop();
    return result;
  };
}
