// Starts the agent, and serves the page with a stand-in for your app's sign-in.
// ONLY FOR TRYING OUT: it asks for no password, so whoever can reach it on this machine is Ana.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { SignJWT } from "jose";

const { values: options } = parseArgs({
  options: { port: { type: "string", default: "5173" }, data: { type: "string", default: ".wakeloop/web-chat" } },
});
const pathOf = (/** @type {string} */ name) => fileURLToPath(new URL(name, import.meta.url));
const secret = randomBytes(32).toString("hex");

const { outputFiles } = await build({
  entryPoints: [pathOf("page/main.tsx")],
  bundle: true,
  minify: true,
  write: false,
});
const files = new Map([
  ["/", { type: "text/html", body: readFileSync(pathOf("page/index.html"), "utf8") }],
  ["/style.css", { type: "text/css", body: readFileSync(pathOf("page/style.css"), "utf8") }],
  ["/main.js", { type: "text/javascript", body: outputFiles[0]?.text }],
]);
let agentUrl = "";

async function signIn() {
  const token = await new SignJWT({ name: "Ana", team: "platform" })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer("web-chat-sign-in")
    .setAudience("web-chat")
    .setSubject("ana")
    .setExpirationTime("5m")
    .sign(Buffer.from(secret));
  return { type: "application/json", body: JSON.stringify({ agentUrl, token }) };
}

const server = createServer(async ({ url = "", headers }, response) => {
  // Another site could point its own name at this machine, and so read a token.
  if (`http://${headers.host}` !== origin) return void response.writeHead(302, { location: origin }).end();
  const file = url === "/sign-in" ? await signIn() : files.get(url);
  if (file === undefined) return void response.writeHead(404).end();
  response.writeHead(200, { "content-type": `${file.type}; charset=utf-8`, "cache-control": "no-store" });
  response.end(file.body);
});
try {
  await once(server.listen(Number(options.port), "127.0.0.1"), "listening");
} catch (error) {
  console.error(`Port ${options.port} cannot be opened (${error}). Choose another with --port 5174.`);
  process.exit(1);
}
const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

const wakeloop = fileURLToPath(new URL("../cli/main.js", import.meta.resolve("wakeloop")));
const agent = spawn(
  process.execPath,
  [wakeloop, "dev", "--agent", pathOf("agent.ts"), "--port", "0", "--data", options.data],
  {
    env: { WAKELOOP_DEMO_WORD_MS: "50", ...process.env, WEB_CHAT_JWT_SECRET: secret, WEB_CHAT_ORIGIN: origin },
    stdio: ["ignore", "pipe", "inherit"],
  },
);
agent.on("exit", (code) => process.exit(code ?? 1));
process.on("SIGTERM", () => agent.kill());
// Ctrl-C reaches the agent too, and this process ends when that one has.
process.on("SIGINT", () => {});

createInterface(agent.stdout).once("line", (line) => {
  agentUrl = /http:\/\/[\d.:]+/.exec(line)?.[0] ?? "";
  console.log(`${line}\nOpen ${origin} to chat. Its sign-in lets anyone in as Ana, and is only for trying out.`);
});
