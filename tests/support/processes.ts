import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { CHECKOUT } from "./folders.ts";

export const TOKEN = "a-test-token";

/** Starts Node on a script of the checkout, with none of the caller's keys or endpoints. */
export function startNode(script, args, { cwd, env = {}, input } = {}) {
  const { PATH, SystemRoot, TMPDIR, NODE_COMPILE_CACHE } = process.env;
  // Set but empty, so that a developer's own .env cannot name a provider.
  const noProvider =
    env.OPENAI_BASE_URL === null
      ? {}
      : { OPENAI_API_KEY: "", OPENAI_BASE_URL: "", OPENAI_MODEL: "", OPENAI_EMBEDDING_MODEL: "" };
  const all = {
    PATH,
    SystemRoot,
    TMPDIR,
    NODE_COMPILE_CACHE,
    AWS_EC2_METADATA_DISABLED: "true",
    ...noProvider,
    ...env,
  };
  const child = spawn(process.execPath, [join(CHECKOUT, script), ...args], {
    cwd,
    env: Object.fromEntries(Object.entries(all).filter(([, value]) => typeof value === "string")),
  });
  child.stdin.end(input);
  const run = { child, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      run[name] += text;
    });
  }
  run.ended = once(child, "close").then(([code]) => ({ code, stdout: run.stdout, stderr: run.stderr }));
  run.kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return run.ended;
  };
  onTestFinished(() => run.kill());
  return run;
}

export const startWakeloop = (args, options) => startNode("dist/cli/main.js", args, options);
export const wakeloop = (args, options) => startWakeloop(args, options).ended;

export const until = (check, interval = 25) => vi.waitUntil(check, { timeout: 120_000, interval });

/** A read costs the host several requests to its table, which would slow the work that is waited for. */
const READ_EVERY_MS = 150;

/** `wakeloop dev` on the folder's agent.ts, with a client for its `http` channel. */
export async function dev(cwd, env = {}, args = []) {
  const run = startWakeloop(["dev", "--port", "0", ...args], { cwd, env: { WAKELOOP_TOKEN: TOKEN, ...env } });
  const url = await until(() => {
    if (run.child.exitCode !== null) throw new Error(`dev exited: ${run.stderr}`);
    return /http:\/\/127\.0\.0\.1:\d+/.exec(run.stdout)?.[0];
  });
  return Object.assign(run, { url }, clientOf(url, TOKEN));
}

export function clientOf(url, token) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const path = (session) => `${url}/v1/sessions/${encodeURIComponent(session)}/messages`;
  const read = async (session, query = "") => (await fetch(path(session) + query, { headers })).json();
  return {
    read,
    post: (session, body) => fetch(path(session), { method: "POST", headers, body: JSON.stringify(body) }),
    /** The session's messages, once the one with this id is answered. */
    answered: (session, id) =>
      until(async () => {
        const page = await read(session, `?awaiting=${id}`);
        return page.status === "idle" && page.messages;
      }, READ_EVERY_MS),
  };
}

/** The source of an agent.ts. */
export function agentSource({ prelude = "", tools = "", model, options = "" } = {}) {
  return `import { defineAgent, defineTool, heartbeat, secret, toolReturn } from "wakeloop";
import { http } from "wakeloop/channels";
import { gitDiff, reminders } from "wakeloop/tools";
${prelude}
export default defineAgent({
  name: "test",
  instructions: "Be of use.",
  ${model ? `model: { id: "strict", baseUrl: "${model.url}", contextTokens: 32_000 },` : ""}
  tools: [${tools}],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
  ${options}
});
`;
}

/** The source of an agent.ts with one platform, on which `person` may talk. `secrets` names a variable for each option. */
export function platformAgent(name, secrets, options, person) {
  const named = Object.entries(secrets).map(([option, variable]) => `${option}: secret("${variable}")`);
  return `import { defineAgent, secret } from "wakeloop";
import { ${name} } from "wakeloop/channels";
export default defineAgent({
  name: "test",
  channels: [${name}({ ${named.join(", ")}, ...${JSON.stringify(options)} })],
  people: { ana: { ids: ["${name}:${person}"] } },
});
`;
}
