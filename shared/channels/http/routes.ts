import { createHash, timingSafeEqual } from "node:crypto";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { reveal, type Secret } from "../../agent/secret.ts";
import type { Ports } from "../../ports.ts";
import { Logs } from "../../storage/log.ts";
import { Refusal } from "../refusal.ts";
import { readPage } from "./page.ts";
import { BODY_BYTES_MAX, checkName, parsePost, submit, tooLarge } from "./request.ts";

const MESSAGES = "/sessions/:id/messages";

export function httpRoutes(ports: Ports, agent: string, token: Secret): Hono {
  const logs = new Logs(ports, agent);
  const app = new Hono();

  app.use(async (c, next) => {
    const given = /^Bearer\s+(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    if (given === undefined || !isSame(given, await reveal(ports.secrets, "channel", token))) {
      c.header("www-authenticate", "Bearer");
      throw new Refusal(
        401,
        "E_UNAUTHORIZED",
        "The token is missing or wrong. Send it as Authorization: Bearer TOKEN.",
      );
    }
    await next();
  });

  app.post(MESSAGES, bodyLimit({ maxSize: BODY_BYTES_MAX, onError: tooLarge }), async (c) => {
    const session = sessionOf(c.req.param("id"));
    const post = parsePost(new Uint8Array(await c.req.arrayBuffer()));
    return c.json({ id: await submit(ports, { agent, session }, post) }, 202);
  });

  app.get(MESSAGES, async (c) => {
    const { after, awaiting } = c.req.query();
    c.header("cache-control", "no-store");
    return c.json(await readPage(ports, logs, sessionOf(c.req.param("id")), { after, awaiting }));
  });

  return app;
}

function sessionOf(id: string): string {
  return `http:${checkName("The session id", id)}`;
}

function isSame(a: string, b: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}
