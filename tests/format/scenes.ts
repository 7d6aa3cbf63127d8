import { portsFor } from "../../shared/agent/manifest.ts";
import { parametersOf } from "../../shared/agent/schema.ts";
import { PARKS, SCRIPTED, scriptContextOf } from "../../shared/base/hidden.ts";
import { defineAgent, toolReturn, waitFor } from "../../shared/index.ts";
import { queueTrigger } from "../../shared/runtime/http/events.ts";
import { startUpload } from "../../shared/runtime/http/files.ts";
import { requestBeat, submit } from "../../shared/runtime/http/request.ts";
import { alertOwners } from "../../shared/runtime/operate/alert.ts";
import { forget, planForSession } from "../../shared/runtime/operate/forget.ts";
import { pause } from "../../shared/storage/pause.ts";
import { sendToInbox } from "../../shared/storage/queue/send.ts";
import { agentTool } from "../../shared/tools/index.ts";
import { AGENT, calling, sampleAgent } from "./agent.ts";

const NEVER = new Promise(() => {});
const DAY_MS = 86_400_000;
const PIXEL =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

export const TRACE_ID = "1".repeat(32);

/** The sessions that need format 2. */
export const USING_ADDITIONS = [
  "image",
  "reissued",
  "shared",
  "unprepared",
  "bounced",
  "pictured",
  "hooked",
  "typed",
  "parked",
  "delegating",
  "taken",
  "finance",
  "alarmed",
  "rewound",
  "given",
  "enclosed",
  "spoken",
  "scripted",
  "guarded",
  "spanned",
];

/** Runs the real code until storage holds something of every kind, and cuts it off there. */
export async function playScenes() {
  const upset = {};
  const world = { ...sampleAgent(upset), upset, sessions: new Set() };
  const { bot, ports, sessions } = world;
  const posting = (method) => (session, text, more) => sessions.add(session) && bot[method](text, { session, ...more });
  const incoming = (conversation, rest) =>
    sendToInbox(ports, AGENT, {
      kind: "incoming",
      session: `chat:${conversation}`,
      channel: "chat",
      incoming: { id: ports.randomId(), conversation, ...rest },
      atMs: bot.clock.now(),
    });
  const chat = (conversation, text, more) =>
    incoming(conversation, { kind: "message", sender: { id: "bo" }, text, target: conversation, ...more });
  Object.assign(world, { send: posting("send"), post: posting("post"), incoming, chat });

  const release = holdBack(bot.host.cloud);
  await world.send("at-expire", "Long ago.");
  await bot.host.clock.tick(bot.clock.now() + 40 * DAY_MS);
  await bot.run();
  for (const scene of [
    toolScenes,
    modelScenes,
    chatScenes,
    additionScenes,
    controlScenes,
    waitScenes,
    streamScenes,
    fileScenes,
    guardScenes,
    traceScenes,
    cutOffScenes,
  ])
    await scene(world);
  release();
  await queuedScenes(world);

  const chats = [];
  for (const session of sessions) chats.push({ session, messages: (await bot.read(session)).messages });
  return { host: bot.host, chats, requests: world.model.requests };
}

/** A session named `at-KIND` gets as far as its message of that kind, which is queued only by the function returned. */
function holdBack({ queues }) {
  const held = new Map();
  for (const queue of Object.values(queues)) {
    const send = queue.send.bind(queue);
    queue.send = (...args) => {
      const { session, kind, input } = JSON.parse(args[1]).message ?? {};
      // A turn that is prepared in time needs no wake.
      if (session === "http:at-wake" && kind === "prepare") return;
      if (session === `http:at-${input?.kind ?? kind}`) held.set(session, () => send(...args));
      else if (session === "http:dead") queue.redrive.to.send(...args);
      else send(...args);
    };
  }
  return () => {
    for (const send of held.values()) send();
  };
}

async function toolScenes({ bot, send, post }) {
  await send("memory", calling("remember", { text: "Ana drinks oolong tea." }), { user: "ana" });
  for (const text of [calling("risky"), "/approve", calling("job", { isEndless: false }), calling("tell"), "/new"])
    await send("tools", text);
  await post("stopped", calling("job", { isEndless: true }));
  await bot.clock.advance(100);
  for (const text of ["/stop", calling("risky"), "/stop"]) await send("stopped", text);

  await send("large", calling("hoard"));
  await send("large", `${"A long letter.\n".repeat(20_000)}Yours.`);

  await send("approval", calling("risky"));
  for (const name of ["status", "status", "news"]) await bot.fire(name);
}

async function modelScenes({ bot, send, post, upset }) {
  const once = (move, purpose = "ask") => {
    upset.model = (request) => (request.purpose === purpose && delete upset.model ? move : undefined);
  };
  for (const [fail, status] of [
    ["Busy.", 503],
    ["Invalid API key.", 401],
    ["It was flagged.", 400],
  ]) {
    once({ fail, status });
    await send("failures", `After ${status}.`);
  }
  once({ fail: "Invalid thought signature.", status: 400 });
  await send("failures", "After its own reasoning.");
  once({ fail: "Too many tokens.", status: 400 });
  await send("overflow", `${"On and on.\n".repeat(1200)}The end.`);
  once({ fail: "No images.", status: 400 });
  await send("image", "A picture.", { images: [PIXEL] });

  once(NEVER);
  await post("crash", "Cut off once.");
  await bot.clock.advance(100);
  bot.crash();
  await bot.run();

  once({ fail: "No summary.", status: 400 }, "compact");
  for (const turn of [1, 2, 3, 4]) await send("compacted", `${"On and on.\n".repeat(700)}Turn ${turn}.`);
}

async function chatScenes({ bot, chat, incoming, upset }) {
  await chat("ana", "Hello.", { sender: { id: "ana" } });
  await chat("stranger", "Let me in.", { sender: { id: "eve" } });
  await chat("old-id", "The password is plum.", { attachments: [{ name: "notes.txt", ref: "1" }] });
  await bot.run();
  await incoming("new-id", { kind: "moved", from: "old-id" });
  await incoming("old-id", { kind: "undelivered", reason: "The phone was off." });
  upset.send = ({ to }) => (to.target === "blocked" ? { kind: "refused", reason: "Blocked." } : undefined);
  await chat("blocked", "Hello.");
  await bot.run();
}

async function additionScenes({ bot, send, post, chat }) {
  const { agent } = bot.host;
  const deploy = (name, change) => {
    bot.host.agent = {
      ...agent,
      tools: agent.tools.map((tool) => (tool.name === name ? { ...tool, ...change } : tool)),
    };
  };
  deploy("risky", { version: "0" });
  await send("reissued", calling("risky"));
  let tries = 0;
  deploy("ping", { prepareRequired: true, prepare: () => tries++ === 0 && Promise.reject(new Error("Not yet.")) });
  await send("unprepared", "Once it is prepared.");
  bot.host.agent = agent;
  await send("reissued", "/approve");

  for (const user of ["bo", "ana"]) {
    await post("shared", calling("job", { isEndless: true }), { user });
    await bot.clock.advance(100);
  }
  await post("shared", "/stop", { user: "ana" });
  await bot.clock.advance(2000);
  await send("shared", "/stop", { user: "bo" });

  deploy("tell", { run: (_input, { neural }) => neural.send("chat:blocked", "A word from a tool.") });
  await send("bounced", calling("tell"));
  deploy("ping", { run: () => toolReturn(Buffer.from(PIXEL.split(",")[1], "base64"), { category: "image" }) });
  await send("pictured", calling("ping"));
  bot.host.agent = agent;

  await chat("edited", "Table for 4", { id: "first", group: { addressed: "maybe" } });
  await bot.run();
  await chat("edited", "Table for 6", { edit: { of: "first" } });
  await chat("edited", "And a high chair", { edit: { of: "unheard" }, group: { addressed: true } });
  await bot.run();
}

async function controlScenes({ bot, send, upset }) {
  const { agent } = bot.host;
  const tools = agent.tools.map((tool) => (tool.name === "ping" ? { ...tool, when: () => true } : tool));
  const hooks = {
    onMessage: ({ text }) => ({ text: text.replace(" 4111", "") }),
    beforeTool: () => ({ input: { checked: true } }),
    afterTool: () => ({ value: "Masked." }),
  };
  bot.host.agent = { ...agent, tools, hooks, instructions: ({ session }) => `You are in ${session}.` };
  await send("hooked", `${calling("ping")} 4111`);

  const answers = ["Not JSON.", '{"done": true}'];
  upset.model = () => answers.shift();
  bot.host.agent = { ...agent, output: parametersOf("sample", { type: "object" }) };
  await send("typed", "In JSON.");
  bot.host.agent = agent;
  delete upset.model;
}

async function waitScenes({ bot, send, sessions }) {
  const { agent } = bot.host;
  const change = (changes) => agent.tools.map((tool) => ({ ...tool, ...changes[tool.name] }));
  const helper = agentTool(defineAgent({ name: "helper" }));
  const tools = [
    ...change({ ping: { run: () => waitFor({ key: "done" }) }, risky: { approvalTo: "http:finance" } }),
    helper,
  ];
  bot.host.agent = { ...agent, tools };

  await send("parked", calling("ping"));
  await send("parked", "Meanwhile, hello.");
  await bot.event("done", "Done.");
  await send("parked", calling("risky"));
  await send("finance", "/approve", { user: "fay" });
  await send("parked", calling("risky"));
  await send("delegating", calling("helper", { task: "Help." }));
  await send("taken", "Hello.");
  await bot.reply("A person here.", "taken");
  await bot.release("taken");
  sessions.add("alarmed");
  await queueTrigger(bot.host.cloud.ports(), AGENT, "alerts", { title: "Down." });
  await bot.run();
  bot.host.agent = agent;
}

async function streamScenes({ bot, ports, send }) {
  await send("rewound", calling("ping"), { id: "first" });
  const sender = { id: "jwt:ana", claims: '{"sub":"ana"}' };
  const more = { sender, isWatched: true, replaces: { messageId: "first" } };
  await submit(ports, { agent: AGENT, session: "http:rewound" }, { text: "In other words.", images: [] }, more);
  await bot.run();
}

async function fileScenes({ bot, send }) {
  const { agent } = bot.host;
  await send("imaged", "A picture.", { images: [PIXEL] });
  await send("imaged", calling("job", { isEndless: false }));

  const script = async (_input, ctx) => {
    const next = ["hoard", "tell"][(await scriptContextOf(ctx)).rounds.length];
    return next ? { [PARKS]: { on: "calls", calls: [{ tool: next, arguments: "{}" }] } } : "The script is over.";
  };
  const changes = {
    ping: { [SCRIPTED]: true, run: script },
    hoard: { run: () => toolReturn("a,b\n1,2\n", { category: "file", name: "résumé 1.csv" }) },
    tell: { run: () => waitFor({ key: "scripted", timeoutSeconds: 30 * 86_400 }) },
  };
  bot.host.agent = { ...agent, tools: agent.tools.map((tool) => ({ ...tool, ...changes[tool.name] })) };
  bot.host.transcribe = async () => ({ text: "Spoken words.", seconds: 2 });
  await send("given", calling("hoard"));
  await send("enclosed", "A table.", { files: [{ name: "costs.csv", data: "a,b\n3,4\n" }] });
  await send("spoken", "", { files: [{ name: "note.ogg", data: Buffer.from("OggS\0\x02\0\0\0\0 sound") }] });
  await send("scripted", calling("ping"));
  await send("scripted", "Meanwhile, hello.");
  Object.assign(bot.host, { agent, transcribe: undefined });
}

async function guardScenes({ bot, send }) {
  const { agent } = bot.host;
  const parameters = parametersOf("risky", { type: "object", properties: { account: { type: "string" } } });
  const guarded = { approval: "after-untrusted", guard: ["account"], parameters };
  const tools = agent.tools.map((tool) => (tool.name === "risky" ? { ...tool, ...guarded } : tool));
  bot.host.agent = { ...agent, tools, hasGuards: true };
  await send("guarded", "An invoice.", { images: [PIXEL] });
  await send("guarded", calling("risky", { account: "DE-1234" }));
  for (const turn of [1, 2, 3]) await send("guarded", `${"On and on.\n".repeat(700)}Turn ${turn}.`);
  bot.host.agent = agent;
}

async function traceScenes({ bot, ports, sessions }) {
  bot.host.telemetry = { env: {}, send: async () => {} };
  sessions.add("spanned");
  const [post, traceparent] = [{ text: calling("risky"), images: [] }, `00-${TRACE_ID}-${"2".repeat(16)}-01`];
  await submit(ports, { agent: AGENT, session: "http:spanned" }, post, { traceparent });
  await bot.run();
  bot.host.telemetry = undefined;
}

/** Work that is under way when every process dies. */
async function cutOffScenes({ bot, ports, send, post, chat, upset }) {
  await send("reminder-later", calling("create_reminder", { text: "Water the plants.", in: "2h" }));
  await send("reminder-soon", calling("create_reminder", { text: "Take the tea out.", in: "5m" }));
  await send("forgotten", "A secret.");
  await forget(ports, AGENT, await planForSession(ports, bot.host.agent, "http:forgotten"));

  upset.send = ({ text }) => (text === "second part." ? { kind: "retry", reason: "Down." } : undefined);
  upset.model = ({ messages }) => {
    const { text } = messages.at(-1);
    if (/^Chapter 4\.$/m.test(text)) return NEVER;
    return text.endsWith("Try later.") ? { fail: "Busy.", status: 503 } : undefined;
  };

  // So that these turns are prepared by the queue, and leave its messages in flight.
  bot.host.faultAt = ({ action }) => (action === "invoke tool" ? "error" : undefined);
  await post("at-wake", calling("ping"));
  await bot.clock.advance(10_000);
  for (const name of ["book", "count", "charge", "laptop"]) await post(name, calling(name));
  await post("retry", "Try later.");
  await chat("unsent", "first part | second part.");
  for (const kind of ["message", "prepare", "prepared", "call", "outcome"]) await post(`at-${kind}`, calling("ping"));
  await bot.clock.advance(2500);
  await pause(ports, AGENT);
  await post("held", "During the pause.");
  await bot.clock.advance(100);
  bot.crash();
  bot.host.faultAt = undefined;
}

/** Messages that nothing has taken yet. */
async function queuedScenes({ bot, ports, post, chat, incoming }) {
  const { agent, cloud } = bot.host;
  await post("queued-large", `${"Another long letter.\n".repeat(2000)}Sincerely.`);
  const large = { text: "A long letter with a card.\n".repeat(2000), images: [] };
  await submit(portsFor({ masksMessages: true }, ports), { agent: AGENT, session: "http:queued-sealed" }, large);
  const uploading = { agent: AGENT, session: "http:queued-files" };
  const { upload, url } = await startUpload(ports, uploading, { size: 9 });
  const put = new Request(url, { method: "PUT", body: "Uploaded.", headers: { "content-length": "9" } });
  await cloud.presigned.serve(cloud.blobs, put);
  const files = [
    { name: "small.txt", data: btoa("Enclosed.") },
    { name: "large.txt", upload },
  ];
  await submit(ports, uploading, { text: "Two files.", images: [], files });
  await post("dead", "From the dead letters.");
  await chat("new-id", "Under the new id.");
  await chat("ana", "/approve #00000000", { kind: "press", sender: { id: "ana" } });
  await incoming("newer-id", { kind: "moved", from: "old-id" });
  await incoming("blocked", { kind: "undelivered", reason: "Still blocked." });
  await queueTrigger(ports, AGENT, "alerts", { title: "Down again." });
  await sendToInbox(ports, AGENT, { kind: "event", session: "event_key:late", body: "{}", atMs: bot.clock.now() });
  await sendToInbox(ports, AGENT, { kind: "callback", session: "http:parked", callId: "call_over", body: "{}" });
  await requestBeat(ports, agent, "weather");
  await alertOwners(agent, ports, { code: "E_MODEL_CREDIT" });
  await sendToInbox(ports, AGENT, { kind: "progress", session: "http:count" });
  await sendToInbox(ports, AGENT, { kind: "purge", session: "http:forgotten" });
  await sendToInbox(ports, AGENT, { kind: "probe", session: "http:never", id: "never sent" });
  const { input } = [...cloud.scheduler.schedules.values()].find(({ name }) => name.startsWith("sweep"));
  cloud.queues.work.redrive.to.send(ports.randomId(), input, {}, bot.clock.now());
}
