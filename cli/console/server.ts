import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { refuse, type Server, serve } from "../../infra/local/loopback.ts";
import { codeOf } from "../../shared/base/errors.ts";
import { isSame } from "../../shared/channels/verify.ts";
import type { Subject } from "./subject.ts";

export interface ConsoleServer extends Server {
  /** What to open: the URL with this run's key. */
  address: string;
}

const FILES = new Map([
  ["/", { name: "index.html", type: "text/html" }],
  ["/main.js", { name: "main.js", type: "text/javascript" }],
  ["/main.css", { name: "main.css", type: "text/css" }],
  ["/icon.svg", { name: "icon.svg", type: "image/svg+xml" }],
]);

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
export async function serveConsole(port: number, subject: () => Subject): Promise<ConsoleServer> {
  const key = randomBytes(18).toString("base64url");
  const server = await serve(port, async (request, response) => {
    response.setHeaders(HEADERS);
    const [path = ""] = (request.url ?? "").split("?");
    if (!path.startsWith("/api/")) return sendFile(path, request, response);
    if (!isSame(request.headers.authorization, `Bearer ${key}`)) {
      const advice = "Open the address that wakeloop printed. Each run has its own.";
      return refuse(response, 401, "E_UNAUTHORIZED", `The console's key is missing or out of date. ${advice}`);
    }
    // Loaded late, so that a `dev` whose console is never opened pays nothing for it.
    await (await import("./respond.ts")).respond(subject(), path.slice("/api/".length), request, response);
  });
  return { ...server, address: `${server.url}/?key=${key}` };
}

async function sendFile(path: string, { method }: IncomingMessage, response: ServerResponse): Promise<void> {
  const file = method === "GET" || method === "HEAD" ? FILES.get(path) : undefined;
  if (file === undefined) return refuse(response, 404, "E_NOT_FOUND", "There is no such page. The console is at /.");
  // By way of the package, since the bundle is in dist/ even when this file runs from its source.
  const folder = join(createRequire(import.meta.url).resolve("wakeloop"), "../../cli/console/page");
  try {
    const body = await readFile(join(folder, file.name));
    response.writeHead(200, { "content-type": `${file.type}; charset=utf-8` }).end(body);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    refuse(response, 500, "E_NOT_BUILT", 'The console\'s page has not been built. Run "npm run build" in Wakeloop.');
  }
}
