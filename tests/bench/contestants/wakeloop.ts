import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { MemoryQueue } from "../../../infra/memory/queue.ts";
import { TABLE } from "../../../infra/settings.ts";
import { ofType, resolveTemplate, shortName } from "../../system/bundles/template.ts";
import { connectQueues } from "../rig/mappings.ts";
import { MODEL_KEY } from "../rig/model.ts";
import { referenceTurn } from "../rig/prose.ts";
import { Sandbox } from "../rig/sandbox.ts";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const SECRETS = {
  WAKELOOP_TOKEN: "the-http-token",
  OPENAI_API_KEY: MODEL_KEY,
  TELEGRAM_TOKEN: "1:the-bot-token",
  TELEGRAM_SECRET: "the-webhook-secret",
};
/** The model's port is not known until a world starts. */
const MODEL_URL = "http://model.invalid";
const NAMES = { WAKELOOP_TABLE: "wakeloop", WAKELOOP_BUCKET: "wakeloop" };
const MEMORIES = 5;

function wakeloop(name, agent, prepare) {
  return {
    name,
    isOurs: true,
    tables: { [NAMES.WAKELOOP_TABLE]: { keys: [TABLE.partitionKey, TABLE.sortKey] } },
    build: (folder) => synthesise(here(`../agents/${agent}.js`), folder),
    host,
    prepare,
  };
}

export const PLAIN = wakeloop("Wakeloop", "plain");
export const FULL = wakeloop("Wakeloop, full agent", "full", giveMemories);
export const READER = wakeloop("Wakeloop, reading", "reader");
export const LARGE = wakeloop("Wakeloop, large inputs", "large");

/** With none, `memory()` would ask for no embedding and add nothing to a prompt. */
async function giveMemories(entrant) {
  const texts = [];
  for (let number = 0; number < MEMORIES; number++) {
    const { question, result, answer } = referenceTurn(number * 100 + 50);
    texts.push(result.slice(0, 100).trim());
    const call = { name: "remember", input: { text: texts.at(-1) } };
    await entrant.play("memories", { question, call, result: "", answer });
  }
  entrant.recalls = texts;
}

async function synthesise(agent, cwd) {
  const args = [here("../../../dist/cli/main.js"), "synth", "--agent", agent, "--out", "out"];
  const { PATH, SystemRoot, TMPDIR } = process.env;
  const env = { PATH, SystemRoot, TMPDIR, AWS_EC2_METADATA_DISABLED: "true", OPENAI_BASE_URL: MODEL_URL, ...SECRETS };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd, env });
  const wanted = [...stderr.matchAll(/\/wakeloop\/[\w-]+\/dev\/\w+\/(\w+)/g)];
  return { templateFile: stdout.trim(), parameters: wanted.map(([path, name]) => [path, SECRETS[name]]) };
}

/** The stack's own bundles, variables, queues and mappings. */
function host({ templateFile, parameters }, world) {
  const template = JSON.parse(readFileSync(templateFile, "utf8").replaceAll(MODEL_URL, `${world.model.url}/v1`));
  const resources = resolveTemplate(template, { ...NAMES, ...world.env });
  const find = (refOrArn) => resources.find(({ ref, arn }) => ref === refOrArn || arn === refOrArn);
  const own = ofType(resources, "SSM::Parameter").map(({ properties }) => [properties.Name, properties.Value]);
  for (const [name, value] of [...own, ...parameters]) world.parameters.set(name, value);
  for (const { name } of ofType(resources, "SQS::Queue"))
    world.queues.set(name, new MemoryQueue(name.endsWith(".fifo")));

  const functions = {};
  for (const { id, properties } of ofType(resources, "Lambda::Function")) {
    functions[shortName(id)] = new Sandbox({
      name: shortName(id),
      folder: join(dirname(templateFile), `asset.${properties.Code.S3Key.replace(".zip", "")}`),
      env: { ...properties.Environment.Variables, ...world.env },
      handler: properties.Handler,
      timeoutSeconds: properties.Timeout,
      memoryMb: properties.MemorySize,
    });
  }
  world.invoke = (arn, event) => functions[shortName(find(arn).id)].invoke(event);
  const mappings = ofType(resources, "Lambda::EventSourceMapping").map(({ properties }) => ({
    queue: world.queues.get(find(properties.EventSourceArn).name),
    sandbox: functions[shortName(find(properties.FunctionName).id)],
  }));
  const { drain, fireTimers } = connectQueues(mappings, () => {
    world.used.hops += 1;
    return world.delay();
  });

  async function request(status, method, session, ...rest) {
    const event = urlEvent(method, `/v1/sessions/${session}/messages`, ...rest);
    const { statusCode, body } = await functions.webhook.invoke(event);
    if (statusCode !== status) throw new Error(`webhook answered ${statusCode}: ${body}`);
    return JSON.parse(body);
  }
  const cursors = new Map();

  return {
    functions,
    drain,
    /** The function that asks the model. */
    asker: functions.step,
    async run(turns) {
      for (const turn of turns) {
        turn.sentAtMs = performance.now();
        await request(202, "POST", turn.session, {}, JSON.stringify({ id: turn.id, text: turn.question }));
        turn.acknowledgedAtMs = performance.now();
      }
      await drain();
      for (const turn of turns) turn.endedAtMs = performance.now();
      await fireTimers();
    },
    async answerTo({ session, id }) {
      for (;;) {
        const after = cursors.has(session) && { after: cursors.get(session) };
        const { status, messages, next } = await request(200, "GET", session, { awaiting: id, ...after });
        if (messages.length === 0) return undefined;
        cursors.set(session, next);
        // Until the page that holds the message, there are more to come.
        if (status === "idle" && messages.some((message) => message.id === id)) return messages.at(-1).text;
      }
    },
  };
}

export function urlEvent(method, path, query, body) {
  const domainName = "url.invalid";
  const length = body && { "content-type": "application/json", "content-length": String(Buffer.byteLength(body)) };
  return {
    version: "2.0",
    routeKey: "$default",
    rawPath: path,
    rawQueryString: String(new URLSearchParams(query)),
    headers: { host: domainName, authorization: `Bearer ${SECRETS.WAKELOOP_TOKEN}`, ...length },
    body,
    isBase64Encoded: false,
    requestContext: { domainName, http: { method, path, sourceIp: "127.0.0.1" } },
  };
}
