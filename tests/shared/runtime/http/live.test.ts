import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { serve } from "../../../../infra/local/loopback.ts";
import { scriptedModel, testAgent } from "../../../../infra/testing/index.ts";
import { manifestOf } from "../../../../shared/agent/manifest.ts";
import { modelSettings } from "../../../../shared/agent/model-settings.ts";
import { http } from "../../../../shared/channels/index.ts";
import { defineAgent, heartbeat, secret, trigger, waitFor } from "../../../../shared/index.ts";
import { modelClient } from "../../../../shared/models/client.ts";
import { webhookApp } from "../../../../shared/runtime/http/app.ts";
import { gate, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { CHECKOUT } from "../../../support/folders.ts";
import { delta, events } from "../../models/harness.ts";
import { KEY, RULES, tokenOf } from "./stream/support.ts";

const DOCUMENT = JSON.parse(readFileSync(join(CHECKOUT, "docs/reference/openapi.json"), "utf8"));
const BEATS = "/v1/heartbeats/{name}";
const CALLBACKS = "/callbacks/{session}/{call}/{proof}";
const EVENTS = "/v1/events/{key}";
const FILES = "/files/{session}/{id}/{expires}/{signature}/{name}";
const UPLOADS = "/v1/sessions/{id}/uploads";
const TRIGGERS = "/triggers/{name}";
const MESSAGES = "/v1/sessions/{id}/messages";

/** The document allows new fields, for its clients' sake. Here, one that it does not name is a mistake. */
const closed = JSON.parse(JSON.stringify(DOCUMENT), (_name, value) =>
  value?.type === "object" ? { ...value, additionalProperties: false } : value,
);
const ajv = new Ajv2020({ strict: false }).addSchema(closed, "api");

/** How `value` departs from the JSON that a request body or a response is documented to hold. */
function departures(documented, value) {
  const validate = ajv.getSchema(`api${documented.content["application/json"].schema.$ref}`);
  return validate(value) ? [] : validate.errors;
}

/** An agent's routes. Each response is checked against the OpenAPI document. */
function start(model, { around, ...options } = {}) {
  const agent = defineAgent({ name: "test", channels: [http({ token: secret("TOKEN") })], ...options });
  const bot = testAgent(agent, { model: model.model ? model : scriptedModel(model), secrets: { TOKEN: "right", KEY } });
  const app = webhookApp(bot.host.cloud.ports(around), manifestOf(agent));
  const request = async (method, path, { query = "", body, raw, at, token = "right" } = {}) => {
    const init = {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: raw ?? JSON.stringify(body),
    };
    const response = await app.request(at ?? path.replace(/\{\w+\}/g, "s") + query, init);
    if (response.status === 302) return { status: 302 };
    const [{ status }, value] = [response, await response.json()];
    expect(departures(DOCUMENT.paths[path][method].responses[status], value)).toEqual([]);
    return { status, value };
  };
  const get = async (query) => (await request("get", MESSAGES, { query })).value;
  return {
    ...{ bot, request, get },
    post: (text, id = "m") => request("post", MESSAGES, { body: { text, id } }),
    /** Runs the agent while a request is held, and says for how long that was on the agent's clock. */
    async poll(query) {
      const startMs = bot.clock.now();
      let heldMs = null;
      const pending = get(query).finally(() => {
        heldMs = bot.clock.now() - startMs;
      });
      while (heldMs === null) await Promise.all([bot.clock.advance(50), new Promise(setImmediate)]);
      return { heldMs, ...(await pending) };
    },
  };
}

describe("wait", () => {
  test.each([
    ["", 0],
    ["0", 0],
    ["2.5", 2500],
    ["600", 25_000],
  ])("with nothing new, wait=%s is held for %i ms of the agent's clock", async (wait, heldMs) => {
    const { get, bot } = start([]);
    const startMs = bot.clock.now();
    const page = get(`?wait=${wait}`);
    await new Promise(setImmediate);
    while (bot.host.clock.nextAtMs() < Infinity) await bot.host.clock.tick(Infinity);
    expect([await page, bot.clock.now() - startMs]).toEqual([{ status: "idle", messages: [] }, heldMs]);
  });

  test.each(["soon", "-1", "1e3", "NaN"])("wait=%s gets 400", async (wait) => {
    expect((await start([]).get(`?wait=${wait}`)).error.message).toContain('"wait" must be a number of seconds');
  });

  test("it ends at a new message, and does not wait for one that is there or already answered", async () => {
    const { get, post, poll, bot } = start(["Answer."]);
    const held = poll("?wait=25");
    await bot.clock.advance(3000);
    await post("Hi");
    expect(await held).toMatchObject({ messages: expect.arrayContaining([{ id: "m", role: "user", text: "Hi" }]) });
    expect((await held).heldMs).toBeLessThan(5000);
    const { messages, next } = await get("?wait=25");
    expect(messages).toHaveLength(2);
    expect(await get(`?wait=25&after=${next}&awaiting=m`)).toEqual({ status: "idle", messages: [] });
  });
});

describe("draft", () => {
  test("a long poll follows the answer as it grows, and the message then takes its place", async () => {
    const [more, done] = [gate(), gate()];
    const write = async (_request, stream) => {
      stream("One");
      await more.opened;
      stream("One, two");
      return done.opened;
    };
    const { post, poll, get } = start([write]);
    await post("Count.");
    const first = await poll("?wait=25&awaiting=m");
    const query = `?wait=25&awaiting=m&after=${first.next}`;
    expect(first.draft).toBeUndefined();
    expect(await poll(query)).toMatchObject({ status: "working", messages: [], draft: "One" });
    more.open();
    expect((await poll(query)).draft).toBe("One, two");
    done.open("One, two, three.");
    expect(await poll(query)).toMatchObject({ status: "idle", messages: [{ text: "One, two, three." }] });
    expect((await get()).draft).toBeUndefined();
  });

  test("with seen, a change between two polls ends the second at once", async () => {
    const done = gate();
    const write = (_request, stream) => {
      stream("One");
      return done.opened;
    };
    const { post, poll, bot } = start([write]);
    await post("Count.");
    const { next, seen } = await poll("?wait=25&seen=");
    await bot.clock.advance(2000);
    const second = await poll(`?wait=25&after=${next}&seen=${seen}`);
    expect([second.draft, second.heldMs < 1000]).toEqual(["One", true]);
    expect((await poll(`?wait=25&after=${next}&seen=${second.seen}`)).heldMs).toBeGreaterThanOrEqual(25_000);
    done.open("One.");
  });

  test.each([
    ["a call", { call: "look" }],
    ["a failure", { fail: "busy" }],
  ])("what was written before %s is not shown during the next request", async (_case, move) => {
    const [first, second] = [gate(), gate()];
    const write = (_request, stream) => {
      stream("Stale");
      return first.opened;
    };
    const model = scriptedModel([write, () => second.opened]);
    const { post, get, bot } = start(model, { tools: [tool("look", () => "Seen.")] });
    await post("Go.");
    await bot.clock.advance(2000);
    expect((await get()).draft).toBe("Stale");
    first.open(move);
    await bot.run(() => model.requests.length === 2);
    expect((await get()).draft).toBeUndefined();
  });

  test.each([
    ["a call", [{ call: "look" }], {}],
    ["prepare", [], { prepare() {} }],
  ])("after %s, the page says thinking and then has the draft", async (_case, before, options) => {
    const [speak, done] = [gate(), gate()];
    const write = async (_request, stream) => {
      await speak.opened;
      stream("So far");
      return done.opened;
    };
    const { post, get, bot } = start([...before, write], { tools: [tool("look", () => "Seen.", options)] });
    await post("Go.");
    await bot.clock.advance(2000);
    const silent = await get();
    expect([silent.status, silent.progress, silent.draft]).toEqual(["working", "thinking", undefined]);
    speak.open();
    await bot.clock.advance(2000);
    expect(await get()).toMatchObject({ progress: "thinking", draft: "So far" });
    done.open("Done.");
  });

  test("a turn that a background result starts is shown at work", async () => {
    const [slow, done] = [gate(), gate()];
    const tools = [tool("look", () => slow.opened, { background: true })];
    const { post, get, bot } = start([{ call: "look" }, "Started.", () => done.opened], { tools });
    await post("Go.");
    await bot.clock.advance(2000);
    slow.open("Seen.");
    await bot.clock.advance(2000);
    expect((await get()).status).toBe("working");
    done.open("Done.");
  });

  test("a call's message to another session does not wait for the next request", async () => {
    const done = gate();
    const send = tool("send", (_input, ctx) => ctx.neural.send("http:other", "Over to you."), { mergeContext: true });
    const model = scriptedModel(() => (model.requests.length === 1 ? { call: "send" } : done.opened));
    const { post, bot } = start(model, { tools: [send] });
    await post("Go.");
    await bot.clock.advance(2000);
    expect(model.requests).toHaveLength(3);
    done.open("Done.");
  });

  const begin = (item) => ({ type: "response.output_item.added", item });
  const words = (text, type = "output_text") => ({ type: `response.${type}.delta`, delta: text });
  const output = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "Half and half." }] }];

  test.each([
    [
      "chat",
      [delta({ reasoning_content: "Secret." }), delta({ content: "<think>Secret" })],
      [delta({ content: ".</think>Ha" }), delta({ content: "lf" })],
      [delta({ content: " and half." }, "stop"), "[DONE]"],
    ],
    [
      "responses",
      [
        ...[
          begin({ type: "reasoning" }),
          words("Secret.", "reasoning_summary_text"),
          words("Secret.", "reasoning_text"),
        ],
        ...[begin({ type: "message", phase: "commentary" }), words("Let me see.")],
      ],
      [begin({ type: "message", phase: "final_answer" }), words("Ha"), words("lf")],
      [words(" and half."), { type: "response.completed", response: { output } }],
    ],
  ])("the real client streams the %s API into it, without thinking or commentary", async (api, hidden, half, rest) => {
    const responses = [];
    const server = await serve(0, (_request, response) => responses.push(response));
    onTestFinished(server.close);
    const settings = () => modelSettings({ id: "m", baseUrl: `${server.url}/v1`, api }, {});
    const client = { model: (prompt, options) => modelClient(settings, bot.host.cloud.ports())(prompt, options) };
    const { bot, post, get } = start(client);
    await post("Go.");
    await bot.run(() => responses.length > 0);
    const [response] = responses;
    response.writeHead(200, { "content-type": "text/event-stream" }).write(events(...hidden));

    const untilMs = bot.clock.now() + 1500;
    await bot.run(() => bot.clock.now() >= untilMs);
    expect((await get()).draft).toBeUndefined();
    response.write(events(...half));
    await bot.run(async () => (await get()).draft);
    expect((await get()).draft).toBe("Half");
    response.end(events(...rest));
    await bot.run();
    expect((await get()).messages.at(-1).text).toBe("Half and half.");
  });
});

describe("the OpenAPI document", () => {
  test("every response that it lists can be had, and has the shape that it gives", async () => {
    const heartbeats = [heartbeat({ name: "s", every: "1h", prompt: "Look.", to: "http:ops" })];
    const triggers = [trigger({ name: "s", secret: secret("TOKEN"), prompt: "Look.", to: "http:ops" })];
    const down = start([], { triggers, around: () => Promise.reject(new Error("down")) });
    const addresses = [];
    const keeping = (result) => (_input, ctx) => addresses.push(new URL(ctx.callbackUrl).pathname) && result;
    const tools = [tool("ends", keeping("Over.")), tool("waits", keeping(waitFor()))];
    const up = start([{ call: "ends" }, { call: "waits" }], { heartbeats, triggers, tools });
    await up.bot.send("Go.");
    const [over, at] = addresses;
    const events = [
      [up, { body: {} }],
      [up, { raw: "{" }],
      [up, { body: "a".repeat(256 * 1024) }],
      [down, { body: {} }],
    ];
    const signedIn = start([], { channels: [http({ jwt: { ...RULES, secret: secret("KEY") } })] });
    const token = await tokenOf("ana");
    const [fresh, stale] = [start(["Seen."]), start(["Seen."])];
    const linkIn = async ({ bot, get }) => {
      await bot.send("Look.", { session: "s", files: [{ name: "a.txt", data: "x" }] });
      return (await get()).messages[0].files[0].url;
    };
    const [link, expired] = [await linkIn(fresh), await linkIn(stale)];
    await stale.bot.clock.advance(25 * 3_600_000);
    const seen = [];
    for (const [app, method, path, options] of [
      [up, "get", "/health"],
      [up, "post", BEATS],
      [up, "post", BEATS, { token: "wrong" }],
      [start([]), "post", BEATS],
      [down, "post", BEATS],
      ...[BEATS, EVENTS].map((path) => [signedIn, "post", path, { token }]),
      ...[{}, { query: "?after=nonsense" }, { token: "wrong" }].map((options) => [up, "get", "/v1/sessions", options]),
      [down, "get", "/v1/sessions"],
      [up, "get", MESSAGES],
      [up, "get", MESSAGES, { query: "?after=nonsense" }],
      [up, "get", MESSAGES, { token: "wrong" }],
      [down, "get", MESSAGES],
      [start([], { channels: [] }), "get", MESSAGES],
      [up, "post", MESSAGES, { body: { text: "Hi" } }],
      [up, "post", MESSAGES, { body: {} }],
      [up, "post", MESSAGES, { token: "wrong" }],
      [up, "post", MESSAGES, { body: { text: "a".repeat(1024 * 1024) } }],
      [down, "post", MESSAGES, { body: { text: "Hi" } }],
      ...[5, "5", 2 ** 30].map((size) => [up, "post", UPLOADS, { body: { size } }]),
      [up, "post", UPLOADS, { token: "wrong" }],
      [down, "post", UPLOADS, { body: { size: 5 } }],
      [fresh, "get", FILES, { at: link }],
      [fresh, "get", FILES],
      [stale, "get", FILES, { at: expired }],
      [down, "get", FILES, { at: link }],
      ...events.flatMap(([app, options]) => [
        [app, "post", EVENTS, options],
        [app, "post", TRIGGERS, options],
        [app, "post", CALLBACKS, { ...options, at }],
      ]),
      [up, "post", EVENTS, { token: "wrong" }],
      [up, "post", TRIGGERS, { token: "wrong" }],
      [start([]), "post", TRIGGERS],
      [up, "post", CALLBACKS],
      [up, "post", CALLBACKS, { at: over }],
    ]) {
      seen.push(`${method} ${path} ${(await app.request(method, path, options)).status}`);
    }
    const listed = Object.entries(DOCUMENT.paths).flatMap(([path, { parameters: _, ...methods }]) =>
      Object.entries(methods).flatMap(([method, { responses }]) =>
        Object.keys(responses).map((status) => `${method} ${path} ${status}`),
      ),
    );
    expect(seen.sort()).toEqual(listed.sort());
  });

  test("it describes a page with images, an approval and a failure", async () => {
    const { request, get, post, bot } = start([{ call: "book" }, { fail: "no such key", status: 401 }], {
      tools: [tool("book", () => "Booked.", { approval: "always" })],
    });
    await request("post", MESSAGES, { body: { images: [PNG.toString("base64")] } });
    await bot.run(async () => (await get()).status === "waiting");
    await post("/approve");
    await bot.run();
    const { messages } = await get();
    expect([messages[0].images, messages.at(-1).error]).toEqual([1, expect.stringMatching(/^E_/)]);
  });

  const image = `data:image/png;base64,${PNG.toString("base64")}`;

  test.each([
    ["text, an id and a user", { text: "Hi", id: "a", user: "ana" }, true],
    ["nulls", { text: "Hi", id: null, user: null, images: null }, true],
    ["only an image", { images: [image] }, true],
    ["only a file", { files: [{ name: "a.txt", data: "eA==" }] }, true],
    ["an upload", { files: [{ name: "a.txt", upload: "t1-a" }] }, true],
    ["a file with no name", { files: [{ data: "eA==" }] }, false],
    ["a file with no bytes", { files: [{ name: "a.txt" }] }, false],
    ["nothing", {}, false],
    ["blank text", { text: " ", images: [] }, false],
    ["an empty id", { text: "Hi", id: "" }, false],
    ["a long user", { text: "Hi", user: "a".repeat(1025) }, false],
    ["nine images", { images: Array(9).fill(image) }, false],
  ])("it agrees with the route on a body with %s", async (_case, body, isTaken) => {
    const { status } = await start([]).request("post", MESSAGES, { body });
    const isValid = departures(DOCUMENT.paths[MESSAGES].post.requestBody, body).length === 0;
    expect([status === 202, isValid]).toEqual([isTaken, isTaken]);
  });
});
