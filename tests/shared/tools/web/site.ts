import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { runTool } from "../../../../shared/index.ts";
import { webFetch } from "../../../../shared/tools/web/web-fetch.ts";
import { collect } from "../../../support/agents.ts";

/** A server on loopback, closed when the test ends. */
export async function site(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handler(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, requests };
}

export const sending =
  (body, type = "text/html", headers = {}, status = 200) =>
  (_request, response) =>
    response.writeHead(status, { ...(type && { "content-type": type }), ...headers }).end(body);

/** What the model is given. */
export async function partsAt(url, options = {}) {
  const parts = await collect(runTool(webFetch({ allowHosts: ["127.0.0.1"], ...options }), { url }));
  return parts.filter(({ category }) => category !== "progress");
}

export async function textFrom(handler, options) {
  const parts = await partsAt(`${(await site(handler)).url}/docs/page`, options);
  return parts.map(({ origin, category }) => (category === "map" ? origin : `\n\n${origin}`)).join("");
}
