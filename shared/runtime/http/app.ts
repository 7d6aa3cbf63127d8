import { Hono } from "hono";
import { type Manifest, portsFor } from "../../agent/manifest.ts";
import type { Receiver } from "../../agent/receiver.ts";
import { WakeloopError } from "../../base/errors.ts";
import { warnOf } from "../../base/logger.ts";
import type { Ports } from "../../base/ports.ts";
import { errorBody } from "./error-body.ts";
import { Refusal } from "./refusal.ts";
import { httpRoutes } from "./routes.ts";

/** Every route that an agent serves. */
export function webhookApp(given: Ports, manifest: Manifest, receivers: Readonly<Record<string, Receiver>> = {}): Hono {
  const ports = portsFor(manifest, given);
  const app = new Hono();
  const http = manifest.channels.find((channel) => channel.name === "http");

  app.get("/health", (c) => c.json({ ok: true }));
  if (http !== undefined) app.route("/v1", httpRoutes(ports, manifest, http));
  app.post("/triggers/:name", async (c) => {
    const { postTrigger } = await import("./events.ts");
    return c.json({ id: await postTrigger(ports, manifest, c.req.param("name"), c.req.raw) }, 202);
  });
  app.post("/callbacks/*", async (c) => {
    await (await import("./events.ts")).postCallback(ports, manifest.name, c.req.raw);
    return c.json({}, 202);
  });
  app.get("/files/:session/:id/:expires/:signature/:name", async (c) => {
    const location = await (await import("./files.ts")).followLink(ports, manifest.name, c.req.param());
    // The link is its own permission, so any page that has it may follow it.
    const headers = { location, "cache-control": "no-store", "access-control-allow-origin": "*" };
    return c.text("The file is at the address in the Location header.", 302, headers);
  });

  for (const channel of manifest.channels) {
    const receiver = Object.hasOwn(receivers, channel.name) ? receivers[channel.name] : undefined;
    if (receiver === undefined) continue;
    // An agent with only `http` never loads it, or the schemas behind it.
    const loading = import("./webhooks.ts");
    app.on(["GET", "POST"], `/webhooks/${channel.name}`, async (c) =>
      (await loading).handleWebhook(ports, manifest.name, channel, receiver, c.req.raw),
    );
  }
  app.all("*", (c) => {
    if (/^\/(triggers|callbacks)\//.test(c.req.path))
      throw new Refusal(404, "E_NOT_FOUND", "There is no such route. Use POST, and end the address with no slash.");
    const hint = c.req.path.startsWith("/webhooks")
      ? "Add that channel to the agent."
      : http === undefined
        ? "Add the http channel to the agent for /v1."
        : "Try /v1/sessions/ID/messages, or for a chat client /v1/chat/completions, /v1/ai-sdk, /v1/ag-ui or /v1/mcp.";
    throw new Refusal(404, "E_NOT_FOUND", `There is no such route. ${hint}`);
  });

  app.onError((error, c) => {
    const respond = (status: Refusal["status"] | 503, failure: WakeloopError): Response => {
      if (status === 401 && c.req.path.startsWith("/v1/")) c.header("www-authenticate", "Bearer");
      const body = errorBody(c.req.path, status, failure);
      return typeof body === "string" ? c.text(body, status) : c.json(body, status);
    };
    if (error instanceof Refusal) return respond(error.status, error);
    warnOf(ports, "A request failed.", error);
    // Whoever meets a missing secret has not been let in, and is not to learn its name.
    const failure = !(error instanceof WakeloopError)
      ? new WakeloopError("E_UNAVAILABLE", "Storage could not be reached. Try again, with the same message id.")
      : error.code.startsWith("E_SECRET")
        ? new WakeloopError(error.code, "A secret that this route needs cannot be used. The agent's log names it.")
        : error;
    return respond(503, failure);
  });

  return app;
}
