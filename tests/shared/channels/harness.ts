import { createHmac } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Hono } from "hono";
import { expect, onTestFinished } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { setUp } from "../../support/agents.ts";
import { recorded } from "../../support/recorded.ts";

/**
 * A fake platform is `{ name, can, start() }`. `can` says which of these it has: direct, groups, threads, buttons,
 * files, typing, progress, streaming, markupRefusal, idempotentSend, redelivery, noise, firstContact, edits, replies,
 * locations, contacts, history, followUps, pastes, uploads, idempotentUpload, uploadScope. `start()` gives:
 *
 * - `channel(options)` and `secrets`: the channel, aimed at the fake, and its secrets' values by name.
 * - `users`: the platform's ids of `ana`, `bo` and `stranger`. `workspace` holds all but the stranger.
 * - `message({ user, text, place, isAddressed, files })`: a signed webhook `{ method?, query?, headers, body }`.
 *   `place` is "direct" (the default, or else "group"), "group" or "thread", and is the same place each time.
 *   A file is `{ name, bytes, kind }`, of kind "image", "document", "voice", "audio" or "video".
 *   It also takes `replyTo`, the words of a stranger's message; `location`, `{ latitude, longitude, name, address }`; and
 *   `contact`, `{ name, phone }`. With `followUps`, a message in a thread is heard unaddressed, and with `pastes`, one is
 *   cut at 4,096 characters.
 * - `edit(webhook, { text, isAddressed })`: the webhook for a new version of that message.
 * - `post(text)`: an app writes in the thread, unheard. `lacksHistory`: for the test to set, to have the thread refused.
 * - `press(message, button, user)`; `noise()`, webhooks of own messages, service events and edits of unknown messages; `sign(body)`.
 * - `visible`: the messages that people can see now, each `{ place, text, isPlain, buttons: [{ label, value }] }`.
 *   A file that was sent also has `file`: `{ name, bytes, isPicture }`. `mayUpload`: for the test to clear, where that
 *   takes a scope or a permission.
 * - `typed`: how often typing was shown. `previews`: the text of each preview. `calls`: each request's name.
 * - `faults`: for the test to fill. Each next send takes one: "rate-limit" (30 s), "markup", "permanent" or "lost-reply".
 * - `refusals`: whatever broke the platform's rules, or could have pinged someone or unfurled a link.
 * - `left`, where it has workspaces: for the test to fill with the ids of those who have left.
 * - `about`, if any: what the model is told before the first message in the group.
 * - `hear(body, response)`, if the platform acts on the answer to a webhook.
 * - `now`: set here, to the agent's clock.
 */
export async function chatOn(platform, script, { allow, ...options } = {}) {
  const fake = await platform.start();
  const { name } = platform;
  const people = { ana: { ids: [`${name}:${fake.users.ana}`, "http:ana"] }, bo: { ids: [`${name}:${fake.users.bo}`] } };
  const { bot, agent, model } = setUp(script, {
    channels: [fake.channel({ allow })],
    secrets: fake.secrets,
    people,
    ...options,
  });
  const [{ receiver }, { courier }] = await Promise.all(
    ["receiver", "courier"].map((half) => import(`../../../shared/channels/${name}/${half}.ts`)),
  );
  bot.host.couriers = { [name]: courier };
  fake.now = bot.clock.now;
  onTestFinished(() => expect(fake.refusals).toEqual([]));

  const appWith = (around) =>
    new Hono().all("*", async ({ req: { raw } }) => {
      const app = webhookApp(bot.host.cloud.ports(around), manifestOf(agent), { [name]: receiver });
      const response = await app.fetch(raw.clone());
      await fake.hear?.(await raw.text(), response.clone());
      return response;
    });
  const deliver = ({ method = "POST", query = "", headers, body }, around) =>
    appWith(around).request(`/webhooks/${name}${query}`, { method, headers, body });
  const texts = () => fake.visible.map(({ text }) => text);
  const exchange = async (webhook) => {
    const known = new Set(fake.visible);
    expect((await deliver(webhook)).status).toBe(200);
    await bot.run();
    return fake.visible.filter((message) => !known.has(message)).map(({ text }) => text);
  };
  return {
    ...{ fake, bot, agent, model, receiver, courier, appWith, deliver, exchange, texts },
    /** Delivers a message, runs until nothing is left to do, and returns the new texts. */
    say: (text, rest = {}) => exchange(fake.message({ user: "ana", isAddressed: true, text, ...rest })),
    /** What `step` would give the courier now. */
    context() {
      const [{ secrets, options }] = agent.channels;
      const values = Object.entries(secrets.courier).map(([key, { secretName }]) => [key, fake.secrets[secretName]]);
      return { secrets: Object.fromEntries(values), options, nowMs: fake.now(), signal: AbortSignal.timeout(60_000) };
    },
    queued: () => [...bot.host.cloud.queues.inbox.messages.values()].map(({ body }) => JSON.parse(body).message),
  };
}

/** Serves `answer({ method, path, query, headers, body })`, which gives `[status, body, headers]`, or nothing to hang up. */
export async function serveApi(answer) {
  const server = await serve(0, async (request, response) => {
    const [url, raw] = [new URL(request.url, "http://fake"), await buffer(request)];
    const body = bodyOf(request.headers["content-type"] ?? "", raw);
    const given = await answer({
      method: request.method,
      path: url.pathname,
      query: url.searchParams,
      headers: request.headers,
      body,
    });
    if (given === undefined) return response.destroy();
    const [status, value, headers] = given;
    const isRaw = value instanceof Uint8Array;
    response.writeHead(status, { "content-type": isRaw ? "application/octet-stream" : "application/json", ...headers });
    response.end(isRaw ? value : JSON.stringify(value));
  });
  onTestFinished(server.close);
  return server.url;
}

function bodyOf(type, raw) {
  if (type === "application/octet-stream") return raw;
  if (type.startsWith("multipart/form-data")) return formIn(type, raw);
  return /json/.test(type) && raw.length > 0 ? JSON.parse(raw) : Object.fromEntries(new URLSearchParams(String(raw)));
}

/** A file is `{ name, type, bytes }`. As on most servers, no escape in its name is undone. */
function formIn(type, raw) {
  const parts = raw
    .toString("latin1")
    .split(`--${type.split("boundary=")[1]}`)
    .slice(1, -1);
  return Object.fromEntries(
    parts.map((part) => {
      const end = part.indexOf("\r\n\r\n");
      const [head, bytes] = [part.slice(0, end), part.slice(end + 4, -2)].map((text) => Buffer.from(text, "latin1"));
      const [, field, name] = / name="([^"]*)"(?:; filename="([^"]*)")?/.exec(head);
      return [field, name === undefined ? String(bytes) : { name, type: /content-type: (.*)/i.exec(head)[1], bytes }];
    }),
  );
}

export const MB = 1024 * 1024;

/** A PNG's width and height. Undefined for what is no picture. */
export function pixelsOf(bytes) {
  if (bytes.toString("latin1", 1, 4) === "PNG") return [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
  return bytes.toString("hex", 0, 3) === "ffd8ff" ? [1, 1] : undefined;
}

export const hmac = (key, text) => createHmac("sha256", key).update(text).digest("hex");

/** A platform's recorded bodies, by their file's name, or undefined where they are missing. */
export function samplesOf(name) {
  const folder = recorded(`webhooks/${name}`);
  return (
    folder &&
    Object.fromEntries(
      readdirSync(folder).map((file) => [file.replace(/\.json$/, ""), readFileSync(join(folder, file), "utf8")]),
    )
  );
}
