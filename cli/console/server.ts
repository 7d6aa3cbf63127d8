import { createHmac, randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { localStreaming, serveFunctionUrl } from "../../infra/local/function-url.ts";
import type { Server } from "../../infra/local/loopback.ts";
import { streamHandler } from "../../shared/aws/response-stream.ts";
import { codeOf, messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { isSame } from "../../shared/channels/verify.ts";
import { badRequest, Refusal } from "../../shared/runtime/http/refusal.ts";
import { sse } from "../../shared/runtime/http/stream/sse.ts";
import type { Subject } from "./operations.ts";

export interface ConsoleServer extends Server {
  key: string;
  /** What to open: the URL with its key. */
  address: string;
}

const BODY_BYTES_MAX = 1024 * 1024;

const FILES = [
  { path: "/", name: "index.html", type: "text/html" },
  { path: "/main.js", name: "main.js", type: "text/javascript" },
  { path: "/main.css", name: "main.css", type: "text/css" },
  { path: "/icon.svg", name: "icon.svg", type: "image/svg+xml" },
];

const HEADERS = new Map([
  [
    "content-security-policy",
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  ],
  ["cross-origin-opener-policy", "same-origin"],
  ["cross-origin-resource-policy", "same-origin"],
  ["referrer-policy", "same-origin"],
  ["x-content-type-options", "nosniff"],
  ["x-dns-prefetch-control", "off"],
  ["cache-control", "no-store"],
]);

/**
 * The page's own files hold no data, and need no key. The key is not a cookie, since a browser would send that to
 * every other port of this machine too. `subject` is asked on each request, so it may change with a reload.
 */
export async function serveConsole(
  port: number,
  subject: () => Subject,
  key = randomBytes(18).toString("base64url"),
): Promise<ConsoleServer> {
  const handler = streamHandler(consoleApp(key, subject), localStreaming);
  const server = await serveFunctionUrl(port, (event, _, out) => handler(event, out).then(() => undefined));
  return { ...server, key, address: `${server.url}/?key=${key}` };
}

function consoleApp(key: string, subject: () => Subject): Hono {
  const app = new Hono();

  app.use((c, next) => {
    for (const [name, value] of HEADERS) c.header(name, value);
    return next();
  });

  for (const { path, name, type } of FILES)
    app.get(path, async (c) => c.body(await readPageFile(name), 200, { "content-type": `${type}; charset=utf-8` }));

  // The key outlasts this run, and the port is anyone's between two. So a page sends only a proof that dies with the run.
  const challenge = randomBytes(18).toString("base64url");
  const proof = createHmac("sha256", key).update(challenge).digest("base64");
  app.use("/api/*", (c, next) => {
    if (isSame(c.req.header("authorization"), `Bearer ${proof}`)) return next();
    c.header("x-challenge", challenge);
    const advice = "Open the address that wakeloop printed.";
    throw new Refusal(401, "E_UNAUTHORIZED", `The console's key is missing or out of date. ${advice}`);
  });

  app.get("/api/stream", async (c) => {
    const [{ followTurn }, { ports, agent }] = [await import("./live.ts"), subject()];
    const session = c.req.query("session");
    if (!session) throw badRequest('"session" is missing. Check the page\'s address.');
    const { body, headers } = sse((gone) =>
      followTurn(ports, agent.name, session, AbortSignal.any([gone, c.req.raw.signal])),
    );
    return c.newResponse(body, { headers });
  });

  app.post("/api/:name", bodyLimit({ maxSize: BODY_BYTES_MAX, onError: tooLarge }), async (c) => {
    // Loaded late, so that a `dev` whose console is never opened pays nothing for it.
    const { operations } = await import("./operations.ts");
    const [, operation] = Object.entries(operations).find(([name]) => name === c.req.param("name")) ?? [];
    if (operation === undefined)
      throw new Refusal(404, "E_NOT_FOUND", "The console has no such operation. Reload the page.");
    const input: unknown = await c.req.json().catch(() => {
      throw badRequest("The body is not valid JSON. Send an object, such as {}.");
    });
    return c.json<object>(await operation.run(subject(), input));
  });

  app.all("*", () => {
    throw new Refusal(404, "E_NOT_FOUND", "There is no such page. The console is at /.");
  });

  return app.onError((error, c) => {
    const { code, message } = error instanceof WakeloopError ? error : unreachable(subject(), error);
    const status = error instanceof Refusal ? error.status : /^E_(USAGE|BAD_|NO_)/.test(code) ? 400 : 503;
    return c.json({ error: { code, message } }, status);
  });
}

async function readPageFile(name: string): Promise<string> {
  // By way of the package, since the bundle is in dist/ even when this file runs from its source.
  const folder = join(createRequire(import.meta.url).resolve("wakeloop"), "../../cli/console/page");
  return readFile(join(folder, name), "utf8").catch((error: unknown) => {
    const cause = codeOf(error) === "ENOENT" ? "has not been built" : `cannot be read (${messageOf(error)})`;
    throw new WakeloopError("E_NOT_BUILT", `The console's page ${cause}. Run "npm run build" in Wakeloop.`);
  });
}

function tooLarge(): never {
  throw new Refusal(413, "E_BODY_TOO_LARGE", "The message is over 1 MiB. Send less.");
}

function unreachable({ stage }: Subject, error: unknown): WakeloopError {
  const advice =
    stage === undefined
      ? 'If "wakeloop dev" has stopped or restarted, start the console again.'
      : "Check your connection, and that your AWS credentials have not expired.";
  return new WakeloopError("E_UNAVAILABLE", `The agent's storage could not be read (${messageOf(error)}). ${advice}`);
}
