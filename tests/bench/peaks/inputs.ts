import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { PROSE } from "../rig/prose.ts";

const MB = 2 ** 20;
const MILLION = { BENCH_WINDOW: "1000000" };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const starting = (head, bytes) => Buffer.concat([Buffer.from(head, "latin1"), randomBytes(bytes - head.length)]);
const png = (bytes) => starting("\x89PNG\r\n\x1a\n", bytes);
/** One Chinese character makes V8 keep two bytes for every character of a string. */
const text = (chars) => `文${PROSE.repeat(Math.ceil(chars / PROSE.length)).slice(0, chars - 1)}`;
const producing = (input) => `Produce ${JSON.stringify(input)}`;

async function attach(client, session, words, count, name, bytes) {
  const files = [];
  for (let file = 0; file < count; file++) files.push(await client.upload(session, name, bytes));
  await client.ask(session, { text: words, files });
}

async function fillBacklog(client, session) {
  const words = text(1_040_000);
  for (const user of times(16, (index) => `user-${index >> 3}`)) await client.post(session, { user, text: words });
}

async function fillWindow(client, session) {
  for (let turn = 0; turn < 2; turn++) await client.ask(session, { text: producing({ chars: 1_300_000 }) });
  assert.ok(client.seen.promptBytes > 2_600_000, `The prompt had only ${client.seen.promptBytes} bytes.`);
}

/** The largest inputs that the limits allow. `play` is called once for each round, with a new session's name. */
export const INPUTS = {
  usual: {
    title: "A short question and one tool call",
    play: (client, session) => client.ask(session, { text: producing({ chars: 1000 }) }),
  },
  images: {
    title: "Eight images of 5 MB, with Chinese text",
    async play(client, session) {
      await attach(client, session, `文 ${producing({})}`, 8, "a.png", png(5 * MB));
      assert.equal(client.seen.images, 3);
    },
  },
  uploads: {
    title: "Ten uploads of 20 MB",
    play: (client, session) => attach(client, session, "Keep these.", 10, "a.bin", starting("\0\0", 20 * MB)),
  },
  attachments: {
    title: "Ten attachments of 20 MB on Telegram",
    play: (client) => client.chat(Array(10).fill(starting("\0\0", 20 * MB))),
  },
  voice: {
    title: "Ten voice notes of 20 MB",
    async play(client, session) {
      const before = client.seen.recordings;
      await attach(client, session, "", 10, "a.flac", starting("fLaC\0\0\0\x22", 20 * MB));
      assert.equal(client.seen.recordings - before, 10);
    },
  },
  sent: {
    title: "Twenty files of 20 MB sent to Telegram",
    async play(client) {
      const before = client.seen.documents;
      await client.chat([producing({ files: 20 })]);
      assert.equal(client.seen.documents - before, 20);
    },
  },
  backlog: {
    title: "Sixteen waiting messages of 1 MB",
    play: (client, session) => fillBacklog(client, session).then(() => client.settle(session)),
  },
  backlogs: {
    title: "That backlog in 16 sessions at once",
    env: MILLION,
    rounds: 1,
    async play(client) {
      const sessions = times(16, String);
      for (const session of sessions) await fillBacklog(client, session);
      // Having the model read them all would take minutes, and add nothing to the peak.
      for (const session of sessions) await client.post(session, { text: "/new" });
      await client.ask("last", { text: "Hello" });
    },
  },
  reading: {
    title: "A million-token window, with `readParallel: 32`",
    env: { ...MILLION, BENCH_READ_PARALLEL: "32" },
    // A real model is slower than a step builds its requests, so those of one round are all open at once.
    readingMs: 2000,
    async play(client, session) {
      await client.ask(session, { text: producing({ pieces: 100 }) });
      assert.ok(client.seen.readingsAtOnce > 1);
    },
  },
  sessions: {
    title: "32 sessions that each fill most of a million-token window",
    env: MILLION,
    rounds: 32,
    play: fillWindow,
  },
  mixed: {
    title: "Those sessions, and then the images, voice notes and streams",
    env: MILLION,
    rounds: 1,
    async play(client) {
      for (const session of times(32, String)) await fillWindow(client, session);
      for (const name of ["images", "voice", "streams"]) await INPUTS[name].play(client, name);
    },
  },
  streams: {
    title: "A body of 4 MB to each kind of stream",
    async play(client, id) {
      const [words, url] = [text(100_000), `data:image/png;base64,${png((2.8 * MB) | 0).toString("base64")}`];
      const parts = [
        { type: "text", text: words },
        { type: "file", mediaType: "image/png", url },
      ];
      await client.stream("/v1/ai-sdk", { id, messages: [{ id, role: "user", parts }] });
      const history = times(2000, (at) => ({
        id: `${id}-${at}`,
        role: at % 2 ? "assistant" : "user",
        content: text(1900),
      }));
      const messages = [...history, { id, role: "user", content: id }];
      await client.stream("/v1/ag-ui", { threadId: `${id}-ag-ui`, runId: id, messages });
      const content = [
        { type: "text", text: id + words },
        { type: "image_url", image_url: { url } },
      ];
      await client.stream("/v1/chat/completions", {
        model: "bench",
        stream: true,
        messages: [{ role: "user", content }],
      });
      const params = { name: "ask", arguments: { text: words }, _meta: { padding: url } };
      await client.stream("/v1/mcp", { jsonrpc: "2.0", id, method: "tools/call", params });
    },
  },
  objects: {
    title: "A body of 500,000 JSON values, and one of 1,390,000",
    rounds: 10,
    async play(client, session) {
      const bodyOf = (objects) => `{"update_id":1,"more":[${objects}]}`;
      const tooMany = bodyOf(Array(1_390_000).fill("{}"));
      await client.post(session, tooMany, 413);
      await client.update(tooMany, 413);
      // V8 keeps a hidden class for each key that it has not seen.
      await client.update(bodyOf(times(249_990, (key) => `{"${session.at(-1)}k${key}":0}`)));
    },
  },
};
