import { once } from "node:events";
import { createServer } from "node:net";
import { setImmediate } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connected, delta, events, IMAGE, USER } from "./harness.ts";

// No server here ever finishes, and no test's timers run, so only the signal can end a request or close its socket.

const STOPPED = { kind: "failure", class: "busy", reason: "the request was stopped" };
const HALF = {
  chat: events(delta({ content: "Half" })),
  responses: events({ type: "response.output_text.delta", delta: "Half" }),
};

/** Answers the first bytes of a connection with `start`, and then nothing. */
async function stalling(start) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void server.close() || void vi.useRealTimers());
  const reached = once(server, "connection").then(async ([socket]) => {
    const closed = new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
    await once(socket, "data");
    await new Promise((resolve) => socket.resume().write(start, resolve));
    return { closed };
  });
  return { host: `127.0.0.1:${server.address().port}`, reached };
}

describe.each(["chat", "responses"])("in %s, the signal ends a request and closes its socket", (api) => {
  const chunked = (status, text) =>
    `HTTP/1.1 ${status} X\r\ntransfer-encoding: chunked\r\n\r\n${text.length.toString(16)}\r\n${text}\r\n`;

  test.each([
    ["while it connects", "https", "", false],
    ["while it waits for headers", "http", "", false],
    ["within the headers", "http", "HTTP/1.1 200 OK\r\n", false],
    ["within a refusal", "http", chunked(500, "{"), false],
    ["within a whole body", "http", chunked(200, "{"), true],
    ["in mid-stream", "http", chunked(200, HALF[api]), true],
    ["in a stream that only the connection would end", "http", `HTTP/1.1 200 OK\r\n\r\n${HALF[api]}`, true],
  ])("%s", async (_stage, scheme, start, isRead) => {
    const { ask } = await connected();
    const { host, reached } = await stalling(start);
    const [stop, reading] = [new AbortController(), new EventTarget()];
    const read = once(reading, "text");
    const onText = () => reading.dispatchEvent(new Event("text"));
    const result = ask({ model: { api, baseUrl: `${scheme}://${host}/v1` }, signal: stop.signal, onText });
    const { closed } = await reached;
    await (isRead ? read : setImmediate());
    stop.abort();
    expect(await result).toMatchObject({ ...STOPPED, wasStarted: true });
    await closed;
  });
});

test.each([
  ["its key", { provider: "deepseek" }, (slow) => ({ secrets: { get: slow("the-key") } })],
  ["its signature", { provider: "bedrock" }, (slow) => ({ sign: slow({}) })],
  ["an image", {}, (slow) => ({ blobs: { get: slow(undefined) } })],
])("a request that waits for %s ends at once, is never sent, and costs nothing", async (_what, model, portsOf) => {
  const { ask, clientOf, addresses } = await connected();
  const stop = new AbortController();
  let release = () => {};
  const slow = (value) => () =>
    new Promise((resolve) => {
      release = () => resolve(value);
      stop.abort();
    });
  const client = clientOf(model, {}, portsOf(slow));
  const result = await ask({ client, signal: stop.signal, messages: [{ ...USER, images: [IMAGE] }] });
  expect(result).toMatchObject({ ...STOPPED, wasStarted: false });
  release();
  await ask({ model: { baseUrl: "https://next.example/v1" } });
  expect(addresses).toEqual(["https://next.example/v1/chat/completions"]);
});

test("a deadline that has passed sends nothing, and is told from a stop", async () => {
  const { ask, addresses } = await connected();
  const result = await ask({ signal: AbortSignal.abort(new DOMException("Late.", "TimeoutError")) });
  expect(result).toMatchObject({ class: "busy", reason: "the reply took too long", wasStarted: false });
  expect(addresses).toEqual([]);
});
