import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Manifest } from "../../agent/manifest.ts";
import { lazy } from "../../base/async.ts";
import type { Ports } from "../../base/ports.ts";
import { authenticator, type Caller, checkOperator, senderOf, sessionOf } from "./auth.ts";
import { BODY_BYTES_MAX, jsonOf } from "./body.ts";
import { badRequest } from "./refusal.ts";
import { parsePost, requestBeat, submit, tooLarge, traceparentIn, urlOf } from "./request.ts";
import type { Chat } from "./stream/chat.ts";

type Signed = { Variables: { caller: Caller } };

const MESSAGES = "/sessions/:id/messages";

export function httpRoutes(ports: Ports, manifest: Manifest, channel: Manifest["channels"][number]): Hono<Signed> {
  const [agent, authenticate] = [manifest.name, authenticator(ports, channel)];
  const limited = bodyLimit({ maxSize: BODY_BYTES_MAX, onError: tooLarge });
  // A platform waits only seconds for a message to be acknowledged, and that needs none of the log's code.
  const reader = lazy(async () => (await import("./wait.ts")).pageReader(ports, agent));
  const chats = lazy(async () => (await import("./stream/chat.ts")).chats(ports, manifest));
  const chatOf = async (c: Context<Signed>): Promise<Chat> => (await chats())(c.var.caller, c.req.raw);
  const app = new Hono<Signed>();

  const origin = channel.options.cors as string[] | undefined;
  if (origin !== undefined) {
    const exposeHeaders = ["x-wakeloop-session", "x-should-retry"];
    const answering = lazy(async () => (await import("hono/cors")).cors({ origin, exposeHeaders, maxAge: 600 }));
    app.use(async (c, next) => (await answering())(c, next));
  }
  app.use(async (c, next) => {
    c.set("caller", await authenticate(c.req.header("authorization")));
    await next();
  });

  app.post(MESSAGES, limited, async (c) => {
    const { caller } = c.var;
    const session = sessionOf(caller, c.req.param("id"));
    const post = parsePost(new Uint8Array(await c.req.arrayBuffer()));
    if (caller.endUser && post.user !== undefined)
      throw badRequest('"user" cannot be chosen, since the token says who is speaking. Leave it out.');
    const more = { sender: senderOf(caller, post.user), traceparent: traceparentIn(ports, c.req.raw) };
    return c.json({ id: await submit(ports, { agent, session }, post, more) }, 202);
  });

  app.get(MESSAGES, async (c) => {
    const { after, awaiting, wait, seen } = c.req.query();
    c.header("cache-control", "no-store");
    const query = { after, awaiting, wait, seen, url: urlOf(ports, c.req.raw) };
    return c.json(await (await reader())(sessionOf(c.var.caller, c.req.param("id")), query));
  });

  app.post("/sessions/:id/uploads", limited, async (c) => {
    const to = { agent, session: sessionOf(c.var.caller, c.req.param("id")) };
    return c.json(await (await import("./files.ts")).startUpload(ports, to, await jsonOf(c.req.raw)), 201);
  });

  app.get("/sessions", async (c) => {
    c.header("cache-control", "no-store");
    return c.json(await (await import("./list.ts")).listSessions(ports, agent, c.var.caller, c.req.query("after")));
  });

  app.post("/events/:key{.+}", async (c) => {
    checkOperator(c.var.caller);
    await (await import("./events.ts")).postEvent(ports, agent, c.req.param("key"), c.req.raw);
    return c.json({}, 202);
  });

  app.post("/heartbeats/:name", async (c) => {
    checkOperator(c.var.caller);
    return c.json({ id: await requestBeat(ports, manifest, c.req.param("name")) }, 202);
  });

  app.post("/ai-sdk", limited, async (c) => (await import("./stream/ai-sdk.ts")).send(await chatOf(c)));
  app.get("/ai-sdk/:id/stream", async (c) =>
    (await import("./stream/ai-sdk.ts")).resume(await chatOf(c), c.req.param("id"), c.req.query("awaiting")),
  );
  app.post("/ag-ui", limited, async (c) => (await import("./stream/ag-ui.ts")).run(await chatOf(c)));
  app.post("/chat/completions", limited, async (c) => (await import("./stream/openai.ts")).complete(await chatOf(c)));
  const model = { id: agent, object: "model", created: 0, owned_by: "wakeloop" };
  app.get("/models", (c) => c.json({ object: "list", data: [model] }));
  app.get(`/models/${agent}`, (c) => c.json(model));
  app.all("/mcp", limited, async (c) => (await import("./stream/mcp.ts")).serve(await chatOf(c)));
  return app;
}
