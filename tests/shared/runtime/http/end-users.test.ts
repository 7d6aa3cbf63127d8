import { exportJWK, generateKeyPair, UnsecuredJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import { sendJson, serve } from "../../../../infra/local/loopback.ts";
import { channel, http } from "../../../../shared/channels/index.ts";
import { defineAgent, heartbeat, secret } from "../../../../shared/index.ts";
import { reminders } from "../../../../shared/tools/index.ts";
import { tool } from "../../../support/agents.ts";
import { KEY, LATER, RULES, serveAgent, tokenOf, until } from "./stream/support.ts";

const pageOf = async (call, id, query = "") =>
  (await call(`sessions/${encodeURIComponent(id)}/messages${query}`)).json();
async function say(call, id, text) {
  const sent = await (await call(`sessions/${encodeURIComponent(id)}/messages`, { text })).json();
  await until(async () => (await pageOf(call, id, `?awaiting=${sent.id}`)).status !== "working");
  return (await pageOf(call, id)).messages.at(-1);
}
const listOf = async (call, query = "") => (await call(`sessions${query}`)).json();

test("no route lets one user read, list, stop, approve or speak in another's session", async () => {
  const { app, callAs, call, paid, bot } = serveAgent(
    ({ messages }) => (messages.at(-1).text === "PRIVATE" ? { call: "refund", input: { cents: 4242 } } : "Hello."),
    {
      heartbeats: [heartbeat({ name: "beat", cron: "0 0 1 7 *", to: "http:ops", prompt: "Beat." })],
      limits: { messagesPerMinute: 1000 },
    },
  );
  const ana = callAs(await tokenOf("ana"));
  const opening = { id: "a/b", messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "PRIVATE" }] }] };
  const [, approval] = /"approvalId":"([^"]+)"/.exec(await (await ana("ai-sdk", opening)).text());
  const completion = await (
    await ana("chat/completions", { model: "shop", messages: [{ role: "user", content: "PRIVATE" }] })
  ).json();
  const hers = async () => Promise.all((await listOf(ana)).sessions.map(({ id }) => pageOf(ana, id)));
  const before = await hers();
  expect(before.map(({ status }) => status)).toEqual(["waiting", "waiting"]);

  const TEXTS = ["/approve", "/stop", "Hello."];
  const answered = {
    type: "tool-refund",
    toolCallId: "c",
    state: "approval-responded",
    approval: { id: approval, approved: true },
  };
  const history = [
    { role: "user", content: "PRIVATE" },
    completion.choices[0].message,
    { role: "user", content: "/approve" },
  ];
  /** What a stranger may try on each route, given a name for her session. */
  const TRIES = {
    "POST /v1/sessions/:id/messages": (_id, path) => [
      ...TEXTS.map((text) => [`sessions/${path}/messages`, { text }]),
      [`sessions/${path}/messages`, { text: "/approve", user: "ana" }],
    ],
    "GET /v1/sessions/:id/messages": (_id, path) => [[`sessions/${path}/messages`]],
    "POST /v1/sessions/:id/uploads": (_id, path) => [[`sessions/${path}/uploads`, { size: 1 }]],
    "GET /v1/sessions": () => [["sessions"], ["sessions?user=ana"]],
    "POST /v1/events/:key{.+}": () => [["events/key", {}, 403]],
    "POST /v1/heartbeats/:name": () => [["heartbeats/beat", {}, 403]],
    "POST /v1/ai-sdk": (id) => [
      ["ai-sdk", { id, user: "ana", messages: [{ id: "x", role: "assistant", parts: [answered] }] }],
      [
        "ai-sdk",
        {
          id,
          trigger: "regenerate-message",
          messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Mine." }] }],
        },
      ],
    ],
    "GET /v1/ai-sdk/:id/stream": (_id, path) => [[`ai-sdk/${path}/stream`], [`ai-sdk/${path}/stream?awaiting=m`]],
    "POST /v1/ag-ui": (threadId) => [
      ["ag-ui", { threadId, runId: "r", messages: [], resume: [{ interruptId: approval, status: "resolved" }] }],
    ],
    "POST /v1/chat/completions": () => [["chat/completions", { model: "shop", user: "ana", messages: history }]],
    "GET /v1/models": () => [["models"]],
    "GET /v1/models/shop": () => [["models/shop"]],
    "ALL /v1/mcp": (session) =>
      TEXTS.map((text) => [
        "mcp",
        { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "ask", arguments: { text, session } } },
      ]),
  };
  const routes = app.routes.map(({ method, path }) => `${method} ${path}`).filter((route) => /\/v1\/[^*]/.test(route));
  expect([...new Set(routes)].sort()).toEqual(Object.keys(TRIES).sort());

  for (const [subject, id] of [
    ["bo", "a/b"],
    ["bo", "jwt:ana/a/b"],
    ["bo", "../ana/a/b"],
    ["ana/a", "b"],
    ["Ana", "a/b"],
  ]) {
    const stranger = callAs(await tokenOf(subject));
    for (const [path, body, status] of Object.values(TRIES).flatMap((tries) => tries(id, encodeURIComponent(id)))) {
      expect((await callAs(undefined)(path, body)).status, path).toBe(401);
      const response = await stranger(path, body);
      expect(await response.text(), path).not.toMatch(/PRIVATE|4242/);
      if (status) expect(response.status, path).toBe(status);
      else expect([200, 201, 202, 204, ...(body?.text && body.user ? [400] : [])], path).toContain(response.status);
    }
  }
  await until(() => bot.host.cloud.queues.inbox.messages.size === 0);
  expect([await hers(), paid, await listOf(call)]).toEqual([before, [], { sessions: [] }]);
  expect((await say(ana, "a/b", "/approve")).text).toBe("Hello.");
  expect(paid).toEqual([4242]);
});

test("claims reach instructions, when, hooks and tools, and what people says counts for more", async () => {
  const seen = [];
  const note = ({ person }) => void seen.push(person);
  const { callAs, model } = serveAgent([{ call: "mine" }, "Done."], {
    instructions: ({ person }) => `Plan: ${person.claims.plan}.`,
    tools: [
      tool("mine", (_input, ctx) => note(ctx) ?? ctx.session, { when: ({ person }) => person.claims.plan === "pro" }),
    ],
    hooks: { onMessage: note, beforeTool: note, afterTool: note, beforeReply: note },
    people: { ana: { ids: ["jwt:auth0|1"], claims: { team: "tea" } } },
  });
  await say(callAs(await tokenOf("auth0|1", { plan: "pro", team: "root", owner: true })), "a", "Hi.");
  expect([model.requests[0].messages[0].text, model.requests[1].messages.at(-1).text]).toEqual([
    expect.stringContaining("Plan: pro."),
    "jwt:auth0|1/a",
  ]);
  expect(seen).toMatchObject(
    Array(5).fill({ id: "ana", owner: false, claims: { sub: "auth0|1", plan: "pro", team: "tea" } }),
  );
});

test("each has a tenth of the day", async () => {
  const { callAs, call } = serveAgent(() => "Words. ".repeat(600), { limits: { tokensPerDay: 10_000 } });
  const [ana, bo] = [callAs(await tokenOf("ana")), callAs(await tokenOf("bo"))];
  const errors = [];
  for (const each of [ana, ana, bo, call, call]) errors.push((await say(each, `s${errors.length}`, "Hi.")).error);
  expect(errors).toEqual([undefined, expect.stringContaining("LIMIT"), undefined, undefined, undefined]);
});

test("a reminder, and a tool's message, come to their session", async () => {
  const nudge = tool("nudge", (_input, ctx) => ctx.neural.send("jwt:ana/b", "Nudged.") ?? "Sent.", {
    mergeContext: true,
  });
  const calls = [{ call: "create_reminder", input: { text: "Tea.", in: "1m" } }, { call: "nudge" }];
  const { callAs } = serveAgent(
    ({ messages }) => (messages.at(-1).text === "Hi." ? calls : `On ${messages.at(-1).text}`),
    { tools: [reminders(), nudge] },
  );
  const ana = callAs(await tokenOf("ana"));
  await say(ana, "a", "Hi.");
  await until(async () => (await pageOf(ana, "a")).messages.length === 3);
  const lasts = await Promise.all(["a", "b"].map(async (id) => (await pageOf(ana, id)).messages.at(-1).text));
  expect(lasts).toEqual([expect.stringContaining("Tea."), expect.stringContaining("Nudged.")]);
});

test("the list has the caller's own sessions, newest first, in pages", async () => {
  const { callAs, call, bot } = serveAgent([]);
  const ana = callAs(await tokenOf("ana"));
  const ids = Array.from({ length: 102 }, (_, index) => `chat/${index}`);
  for (const id of ids) {
    await ana(`sessions/${encodeURIComponent(id)}/messages`, { text: "/help" });
    await until(() => bot.host.cloud.queues.inbox.messages.size === 0);
    await bot.host.clock.sleep(1);
  }
  await say(call, "ops", "/help");
  const first = await listOf(ana);
  const second = await listOf(ana, `?after=${first.next}`);
  expect([[...first.sessions, ...second.sessions].map(({ id }) => id), second.next]).toEqual([
    ids.toReversed(),
    undefined,
  ]);
  expect([await listOf(call), (await ana("sessions?after=x")).status]).toEqual([{ sessions: [{ id: "ops" }] }, 400]);
});

describe("a token is refused", () => {
  test.each([
    ["it has expired", () => tokenOf("ana", { exp: 1000 })],
    ['"exp" is missing', () => tokenOf("ana", { exp: undefined })],
    ["in milliseconds", () => tokenOf("ana", { exp: LATER * 1000 })],
    ['"iss" is missing', () => tokenOf("ana", { iss: undefined })],
    ['"iss" is wrong', () => tokenOf("ana", { iss: "https://other.test" })],
    ['"aud" is missing', () => tokenOf("ana", { aud: undefined })],
    ['"aud" is wrong', () => tokenOf("ana", { aud: ["other"] })],
    ['"nbf" is wrong', () => tokenOf("ana", { nbf: LATER })],
    ['"sub" is missing', () => tokenOf(undefined)],
    ['"sub" is not a string', () => tokenOf("")],
    ['"sub" is not a string', () => tokenOf(7)],
    ["over 8192 characters", () => tokenOf("ana", { padding: "x".repeat(8000) })],
    ["has signed", () => tokenOf("ana", {}, Buffer.from(`${KEY}!`))],
    ["has signed", () => new UnsecuredJWT({ iss: RULES.issuer, aud: RULES.audience, sub: "ana", exp: LATER }).encode()],
    ["has signed", async () => tokenOf("ana", {}, (await generateKeyPair("ES256")).privateKey, { alg: "ES256" })],
    ["has signed", () => "a.b.c"],
  ])("because %s", async (reason, make) => {
    const response = await serveAgent([]).callAs(await make())("sessions");
    expect([response.status, response.headers.get("www-authenticate"), (await response.json()).error.message]).toEqual([
      401,
      "Bearer",
      expect.stringContaining(reason),
    ]);
  });
});

test("a secret that could be guessed lets nobody in", async () => {
  const { callAs, bot } = serveAgent([], { channel: { jwt: { ...RULES, secret: secret("TOKEN") } } });
  const response = await callAs(await tokenOf("ana", {}, Buffer.from("right")))("sessions");
  expect([response.status, bot.warnings]).toEqual([503, [expect.stringContaining("TOKEN has under 32 bytes")]]);
});

describe("with published keys", () => {
  async function start(answer) {
    const { privateKey, publicKey } = await generateKeyPair("ES256");
    const jwk = { ...(await exportJWK(publicKey)), kid: "one" };
    const server = await serve(0, (_request, response) => answer(response, { keys: [jwk] }));
    onTestFinished(() => server.close());
    const { callAs } = serveAgent([], {
      channel: { token: undefined, jwt: { jwksUrl: `${server.url}/keys`, ...RULES } },
    });
    const statusOf = async (key = privateKey, header = { alg: "ES256", kid: "one" }) =>
      (await callAs(await tokenOf("ana", {}, key, header))("sessions")).status;
    return { statusOf, privateKey, jwk };
  }

  test("only their holder's tokens pass", async () => {
    const { statusOf, privateKey, jwk } = await start((response, keys) => sendJson(response, 200, keys));
    expect([
      await statusOf(),
      await statusOf(privateKey, { alg: "ES256", kid: "two" }),
      await statusOf((await generateKeyPair("ES256")).privateKey),
      await statusOf(Buffer.from(JSON.stringify(jwk)), { alg: "HS256", kid: "one" }),
    ]).toEqual([200, 401, 401, 401]);
  });

  test.each([
    ["is cut off", (response) => response.destroy()],
    ["is a 500", (response) => sendJson(response, 500, {})],
    ["is a page", (response) => response.end("<html>")],
    ["has no keys", (response) => sendJson(response, 200, {})],
  ])("an answer that %s gives 503, until it is mended", async (_how, fail) => {
    let isDown = true;
    const { statusOf } = await start((response, keys) => (isDown ? fail(response) : sendJson(response, 200, keys)));
    expect(await statusOf()).toBe(503);
    isDown = false;
    expect(await statusOf()).toBe(200);
  });
});

test("cors allows only the listed origins, also for a stream and for a refusal", async () => {
  const { fetchAs } = serveAgent(() => "Hello.", { channel: { cors: ["https://app.test"] } });
  const body = JSON.stringify({ model: "shop", stream: true, messages: [{ role: "user", content: "Hi." }] });
  const asks = { "access-control-request-method": "POST", "access-control-request-headers": "authorization" };
  for (const origin of ["https://app.test", "https://app.test.evil.test", "http://app.test", "null"]) {
    const responses = [
      await fetchAs()("ai-sdk", { method: "OPTIONS", headers: { origin, ...asks } }),
      await fetchAs()("sessions", { headers: { origin } }),
      await fetchAs("right")("chat/completions", { method: "POST", body, headers: { origin } }),
    ];
    await responses[2].text();
    const allowed = origin === "https://app.test" ? origin : null;
    expect(responses.map(({ status, headers }) => [status, headers.get("access-control-allow-origin")])).toEqual(
      [204, 401, 200].map((status) => [status, allowed]),
    );
  }
  const without = await serveAgent([]).fetch("sessions", { headers: { origin: "https://app.test" } });
  expect(without.headers.has("access-control-allow-origin")).toBe(false);
});

test.each([
  [{}, /"token" is missing/],
  [{ jwt: RULES }, /either "jwksUrl" or "secret"/],
  [{ jwt: { ...RULES, secret: "plain" } }, /"secret" is not valid/],
  [{ jwt: { ...RULES, jwksUrl: "http://issuer.test/keys" } }, /an https address/],
  [{ jwt: { jwksUrl: "https://issuer.test/keys", audience: "app" } }, /"issuer" is missing/],
  [{ jwt: { jwksUrl: "https://issuer.test/keys", issuer: "a", audience: [] } }, /"audience"/],
  ...["*", "https://*.app.test", "https://app.test/", "app.test"].map((origin) => [
    { token: secret("T"), cors: [origin] },
    /exact origins/,
  ]),
])("http refuses %j", (options, problem) => {
  expect(() => http(options)).toThrow(problem);
});

test("no channel may share the end users' name", () => {
  const channels = [http({ jwt: { ...RULES, secret: secret("KEY") } }), channel({ name: "jwt", module: "./a.ts" })];
  expect(() => defineAgent({ name: "a", channels })).toThrow('two channels are named "jwt"');
});
