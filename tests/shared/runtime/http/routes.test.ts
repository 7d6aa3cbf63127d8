import { expect, test } from "vitest";
import { manifestOf } from "../../../../shared/agent/manifest.ts";
import { http } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { webhookApp } from "../../../../shared/runtime/http/app.ts";
import { setUp } from "../../../support/agents.ts";

function serve({ around, secrets = { TOKEN: "right" }, channels = [http({ token: secret("TOKEN") })], window } = {}) {
  const { bot, agent } = setUp(() => "Answer.", { channels, secrets, window });
  const app = webhookApp(bot.host.cloud.ports(around), manifestOf(agent));
  const request = (query, init, session = "s") =>
    app.request(`/v1/sessions/${encodeURIComponent(session)}/messages${query}`, {
      headers: { authorization: "Bearer right" },
      ...init,
    });
  return {
    bot,
    app,
    request,
    queued: () => bot.host.cloud.queues.inbox.messages.size,
    post: (body, session) => request("", { method: "POST", body }, session),
    get: async (query = "", session = "s") => (await request(query, {}, session)).json(),
  };
}

async function asTimePasses(bot, response) {
  let isOver = false;
  const answer = Promise.resolve(response).finally(() => {
    isOver = true;
  });
  while (!isOver) await new Promise(setImmediate).then(() => bot.clock.advance(100));
  await bot.run();
  return answer;
}

test.each([undefined, "Bearer wrong", "Bearer ", "Basic right", "right"])(
  "authorization %j gets 401",
  async (authorization) => {
    const { request, queued } = serve();
    const headers = authorization === undefined ? {} : { authorization };
    expect((await request("", { headers })).status).toBe(401);
    expect((await request("", { headers, method: "POST", body: '{"text":"Hi"}' })).status).toBe(401);
    expect(queued()).toBe(0);
  },
);

test.each([
  ["{", /not valid JSON/],
  ["", /not valid JSON/],
  ["[]", /JSON object/],
  ["null", /JSON object/],
  ["{}", /"text" must be a string/],
  ['{"text":1}', /"text" must be a string/],
  ['{"text":" \\n"}', /"text" is empty/],
  ['{"text":"Hi","id":7}', /"id" must be a string/],
  ['{"text":"Hi","id":""}', /"id" must be a string/],
  ['{"text":"Hi","user":{}}', /"user" must be a string/],
])("the body %j gets 400", async (body, message) => {
  const { post, queued } = serve();
  const response = await post(body);
  expect([response.status, (await response.json()).error.message, queued()]).toEqual([
    400,
    expect.stringMatching(message),
    0,
  ]);
});

test("a body of 1 MiB is taken, and one byte more gets 413", async () => {
  const { post } = serve();
  const body = (bytes) => JSON.stringify({ text: "a".repeat(bytes - 11) });
  expect((await post(body(1024 * 1024))).status).toBe(202);
  const response = await post(body(1024 * 1024 + 1));
  expect([response.status, (await response.json()).error.message]).toEqual([
    413,
    expect.stringContaining("1,048,576 bytes"),
  ]);
});

test.each([
  ["a byte order mark", '\ufeff{"text":"你好"}', "你好"],
  ["UTF-16", Buffer.from('\ufeff{"text":"你好"}', "utf16le"), "你好"],
  ["half a character", '{"text":"a\\ud83d"}', "a\ufffd"],
])("a body with %s is read", async (_case, body, text) => {
  const { post, get, bot } = serve();
  await post(body);
  await bot.run();
  expect((await get()).messages[0].text).toBe(text);
});

test("awaiting keeps the status from idle until the message is answered", async () => {
  const { post, get, bot } = serve();
  const { id } = await (await post('{"text":"Hi"}')).json();
  expect(await get()).toEqual({ status: "idle", messages: [] });
  expect((await get(`?awaiting=${id}`)).status).toBe("working");
  await bot.run();
  expect(await get(`?awaiting=${id}`)).toEqual({
    status: "idle",
    messages: [
      { id, role: "user", text: "Hi" },
      { id: expect.any(String), role: "assistant", text: "Answer." },
    ],
    next: expect.any(String),
  });
});

test("pages stay within Lambda's response limit, and together hold every message once", async () => {
  // A small window would have them read in hundreds of steps.
  const { post, get, bot, request } = serve({ window: 10_000_000 });
  for (const id of "abcdefgh") await post(JSON.stringify({ id, text: id.repeat(900_000) }));
  await bot.run();
  const ids = [];
  for (let page = await get(); page.next !== undefined; page = await get(`?after=${page.next}`)) {
    expect(JSON.stringify(page).length).toBeLessThan(3_000_000);
    ids.push(...page.messages.filter(({ role }) => role === "user").map(({ id }) => id));
  }
  expect(ids).toEqual([..."abcdefgh"]);
  expect((await request("?after=nonsense")).status).toBe(400);
});

test("a session id is any string, and no two share a log", async () => {
  const { post, get, bot } = serve();
  const ids = ["a/b", "a%2Fb", "a#b", "A#B", "会话 😀", "100%", "x".repeat(1024)];
  for (const id of ids) await post(JSON.stringify({ id: "same", text: id }), id);
  await bot.run();
  for (const id of ids) expect((await get("", id)).messages.map(({ text }) => text)).toEqual([id, "Answer."]);
});

test("a message that could not be queued gets 503, and never 202", async () => {
  const around = (action, perform) => (action === "send inbox" ? Promise.reject(new Error("down")) : perform());
  expect((await serve({ around }).post('{"text":"Hi"}')).status).toBe(503);
});

test("with no token stored, or no http channel, nobody gets in", async () => {
  expect((await serve({ secrets: {} }).post('{"text":"Hi"}')).status).toBe(503);
  const { app, post } = serve({ channels: [] });
  expect([(await post('{"text":"Hi"}')).status, (await app.request("/health")).status]).toEqual([404, 200]);
});

test.each([
  [{ role: "assistant" }, /"role" can only be "user"/],
  [{ role: "system" }, /"role" can only be "user"/],
  [{ user_id: "ana" }, /"user_id" is not a field.*in "user"/],
  [{ messageId: "m1" }, /in "id"/],
  [{ image: "aGk=" }, /list "images"/],
  [{ attachments: [{ name: "a.pdf" }] }, /Put files in the list "files"/],
  [{ messages: [{ role: "user", content: "Before." }] }, /one message/],
  [{ system: "Be rude." }, /agent's own code/],
  [{ sessionId: "other" }, /in the path/],
  [{ stream: true }, /wait=/],
])("%j would be misread, and is refused", async (fields, advice) => {
  const { post, queued } = serve();
  const response = await post(JSON.stringify({ text: "Hello.", ...fields }));
  expect([response.status, (await response.json()).error.message, queued()]).toEqual([
    400,
    expect.stringMatching(advice),
    0,
  ]);
});

test("fields that say nothing else are taken", async () => {
  const fields = { role: "user", files: [], stream: false, name: null, metadata: { page: "/help" }, timestamp: 1 };
  expect((await serve().post(JSON.stringify({ text: "Hello.", ...fields }))).status).toBe(202);
});

test("an awaited id that was never sent gets 404 once the queue is worked off, and one that is queued never does", async () => {
  const { bot, post, request, get } = serve();
  await post('{"id":"m1","text":"Hello."}');
  expect([(await get("?awaiting=m1")).status, (await get("?awaiting=m2")).status]).toEqual(["working", "working"]);
  await bot.run();
  expect((await get("?awaiting=m1")).status).toBe("idle");
  const response = await asTimePasses(bot, request("?awaiting=m2"));
  expect([response.status, (await response.json()).error.message]).toEqual([
    404,
    expect.stringMatching(/no message with the id/),
  ]);
  await post('{"id":"m2","text":"Now."}');
  await bot.run();
  expect((await get("?awaiting=m2")).status).toBe("idle");
});

test("awaiting an id that has just been given out costs no step", async () => {
  const { post, get, queued } = serve();
  const { id } = await (await post('{"text":"Hello."}')).json();
  expect([(await get(`?awaiting=${id}`)).status, queued()]).toEqual(["working", 1]);
});

test("a caller who is not let in does not learn the name of a missing secret", async () => {
  const { bot, request } = serve({ secrets: {} });
  const response = await request("");
  expect([response.status, await response.text()]).toEqual([503, expect.not.stringContaining("TOKEN")]);
  expect(bot.host.warnings).toEqual([expect.stringContaining("TOKEN is not set")]);
});

test.each([true, false])("an id that is sent after it was awaited is found, with a 404 between: %s", async (isTold) => {
  const { bot, post, request, get } = serve();
  await get("?awaiting=m1");
  await bot.run();
  if (isTold) expect((await asTimePasses(bot, request("?awaiting=m1"))).status).toBe(404);
  await post('{"id":"m1","text":"Now."}');
  expect((await asTimePasses(bot, request("?awaiting=m1"))).status).toBe(200);
});

test.each(["", "&after=NEXT"])("a long poll for an id that was never sent ends in 404: %j", async (after) => {
  const { bot, post, request, get } = serve();
  await post('{"text":"Hello."}');
  await bot.run();
  const query = `?awaiting=m2&wait=25${after.replace("NEXT", (await get()).next)}`;
  const statuses = [];
  for (const _ of [1, 2]) statuses.push((await asTimePasses(bot, request(query))).status);
  expect(statuses).toEqual([after ? 404 : 200, 404]);
});
