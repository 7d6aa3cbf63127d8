import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { setUp } from "../../support/agents.ts";
import { authorizationFor, consoleOf } from "./support.ts";

/** Not `fetch`, which would not send another `Host`. */
async function serving(subject) {
  const agent = setUp(() => "Done.");
  await agent.bot.send("A private word.");
  const { url, address } = await consoleOf(agent, subject);
  const authorization = await authorizationFor(address);
  async function ask(path, body, headers = {}) {
    const method = body === undefined ? "GET" : "POST";
    const asking = request(url, { path, method, headers: { authorization, ...headers } });
    const [response] = await once(asking.end(typeof body === "object" ? JSON.stringify(body) : body), "response");
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  return { ...agent, ask, authorization };
}

test("only this run's key, from the console's own origin and host, reads or changes anything", async () => {
  const [{ ask }, other] = [await serving(), await serving()];
  const session = { session: "http:test" };
  expect((await ask("/api/chat", session)).body).toContain("A private word.");
  for (const [headers, status] of [
    [{ authorization: "" }, 401],
    [{ authorization: "Bearer null" }, 401],
    [{ authorization: other.authorization }, 401],
    [{ origin: "https://example.com" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
    [{ host: "rebound.example.com" }, 403],
  ]) {
    expect(await ask("/api/chat", session, headers)).toMatchObject({
      status,
      body: expect.stringMatching(/^{"error"/),
    });
    expect((await ask("/api/stream?session=http:test", undefined, headers)).status).toBe(status);
    expect((await ask("/api/setPaused", { isPaused: true }, headers)).status).toBe(status);
  }
  expect(JSON.parse((await ask("/api/overview", {})).body).isPaused).toBe(false);
});

test("the page comes with a policy that allows nothing inline or foreign, and no other file is served", async () => {
  const { ask } = await serving();
  const { status, headers } = await ask("/");
  expect([status, headers["content-security-policy"]]).toEqual([200, expect.stringMatching(/^default-src 'none'/)]);
  expect((await ask("/api/chat", {})).headers).toMatchObject({ "cache-control": "no-store" });
  expect(await ask("/icon.svg")).toMatchObject({ status: 200, body: expect.stringContaining("<svg") });
  expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*|https?:|data:/);
  for (const path of ["/../server.js", "/%2e%2e/server.js", "/tsconfig.json", "/api/overview"])
    expect((await ask(path)).status).toBe(404);
});

test("bad input is named, and queues nothing", async () => {
  const { ask, bot, model } = await serving();
  const session = "http:test";
  for (const [name, body, error] of [
    ["constructor", {}, /no such operation/],
    ["chat", "{", /not valid JSON/],
    ["chat", { session: 1 }, /"session" is missing or not valid/],
    ["chat", { session: "http:nobody" }, /no session/],
    ["timeline", { session, before: "x" }, /not a place in a log/],
    ["prompt", { session, address: "99.0" }, /no model request at 99.0/],
    ["sessions", { after: "x" }, /not the cursor/],
    ["cost", { days: 1e6 }, /"days"/],
    ["send", { session, text: " " }, /empty/],
    ["send", { session: "http:", text: "Hi." }, /session id/],
    ["send", { session: "slack:C1", text: "Hi." }, /only to http:/],
    ["send", { session, text: "x".repeat(2 ** 21) }, /over 1 MiB/],
    ["stepIn", { session, kind: "reply", text: "Hi." }, /Take it over first/],
    ["stepIn", { session, kind: "release" }, /Take it over first/],
    ["stepIn", { session: "http:nobody", kind: "takeover" }, /no session/],
    ["stop", { session: "http:nobody" }, /no session/],
  ]) {
    const { status, body: answer } = await ask(`/api/${name}`, body);
    expect([name, status >= 400 && status < 500, JSON.parse(answer).error.message]).toEqual([
      name,
      true,
      expect.stringMatching(error),
    ]);
  }
  await bot.run();
  expect(model.requests).toHaveLength(1);
  const stopped = await serving({ isRunning: false });
  expect((await stopped.ask("/api/send", { session, text: "Hi." })).body).toContain("not running");
});
