import { channel } from "../../shared/channels/index.ts";
import { pause, resume } from "../../shared/control/pause.ts";
import { defineAgent, defineTool, heartbeat, toolReturn } from "../../shared/index.ts";
import { sendToInbox } from "../../shared/queue/messages.ts";
import { scheduleInput } from "../../shared/queue/timers.ts";
import { think, WINDOW } from "./model.ts";

export const AGENT = "sim";
export const CHUNKS = 12;

/** What happened outside the system. The checkers hold the log against it. */
export function newFacts() {
  return {
    level: "level-0",
    acknowledged: [],
    starts: [],
    finishes: [],
    parts: [],
    refused: new Set(),
    requests: [],
    problems: [],
  };
}

/** The agent and the model, as one process sees them. */
export function cast(world, facts, process) {
  const outside = (what, perform) => process.around(`outside ${what}`, async () => perform());
  const tools = toolsOf(world, facts, process, outside);
  const chat = channel({ name: "chat", module: "in memory", allow: ["ana", "bo"] });
  const spare = { id: "spare", contextTokens: WINDOW };
  const agent = defineAgent({
    name: AGENT,
    model: { contextTokens: WINDOW },
    ...(facts.hasSpares && { fallbackModel: spare, readingModel: spare }),
    tools,
    channels: [chat],
    heartbeats: [
      heartbeat({
        name: "watch",
        every: "1h",
        prompt: "Look.",
        to: "chat:b",
        check: () => outside("check", () => facts.level),
      }),
    ],
    limits: { stepsPerTurn: 4, hops: 2, tokensPerDay: facts.tokensPerDay },
    readParallel: facts.readParallel,
  });
  let step = {};
  const begin = () => {
    step = { beganAtMs: world.clock.now(), spent: spentIn(world.cloud, world.clock.now()) };
  };
  const model = (prompt) =>
    outside("model", async () => {
      facts.requests.push({ atMs: world.clock.now(), stepBeganAtMs: step.beganAtMs, spentBefore: await step.spent });
      await world.clock.sleep(world.random.below(2000));
      return think(world, facts, prompt);
    }).catch(() => ({ kind: "failure", class: "busy", reason: "injected", wasStarted: true }));
  return { agent, model, begin, couriers: { chat: courier(world, facts, outside) } };
}

/** On the day of `atMs`. */
export function spentIn(cloud, atMs) {
  return cloud.table.total({ pk: `spend#${AGENT}#agent`, sk: new Date(atMs).toISOString().slice(0, 10) });
}

function toolsOf(world, facts, process, outside) {
  const tool = (name, options) => defineTool({ name, description: name, timeoutSeconds: 20, ...options });
  const wait = (ms, signal) => process.ports.clock.sleep(ms, signal);
  const chunk = (ctx, index) => `<${ctx.idempotencyKey}:${index}>\n${"line of text\n".repeat(index === 5 ? 700 : 80)}`;
  const effect = async (_, ctx) => {
    await outside("effect", () => facts.starts.push(ctx.idempotencyKey));
    await wait(world.random.pick([10, 3000]), ctx.signal);
    facts.finishes.push(ctx.idempotencyKey);
    return "done";
  };
  return [
    tool("effect", { run: effect }),
    tool("chunks", {
      idempotent: true,
      async *run(_, ctx) {
        for (let index = 0; index < CHUNKS; index++) {
          if (index % 4 === 0) await outside("fetch", () => {});
          yield toolReturn(`${index}`, { category: "progress" });
          yield toolReturn(chunk(ctx, index), { category: "map", summary: `chunk ${index}` });
        }
        return "Sum up.";
      },
    }),
    tool("resumes", {
      idempotent: true,
      timeoutSeconds: 3,
      async *run(_, ctx) {
        if (ctx.cursor !== undefined) world.reach("resumed");
        for (let index = Number(ctx.cursor ?? -1) + 1; index < CHUNKS; index++) {
          await outside("fetch", () => world.clock.sleep(400));
          ctx.state.set(ctx.idempotencyKey, (ctx.state.get(ctx.idempotencyKey) ?? 0) + 1);
          yield toolReturn(chunk(ctx, index), { category: "map", cursor: `${index}` });
        }
      },
    }),
    tool("guarded", { approval: "always", approvalTimeoutSeconds: 3600, run: effect }),
    tool("remind", {
      idempotent: true,
      run: (_, ctx) =>
        ctx.schedules.create({ text: ctx.idempotencyKey, in: ctx.idempotencyKey.at(-1) < "8" ? "1s" : "20m" }),
    }),
    tool("remote", {
      runOn: "laptop",
      run: effect,
      prepare: facts.prepares ? () => outside("fetch", () => {}) : undefined,
    }),
    tool("later", { background: true, run: effect }),
    tool("relay", {
      mergeContext: true,
      run(_, ctx) {
        ctx.neural.emit("relayed", ctx.toolCallId);
        ctx.neural.send("http:other", ctx.toolCallId);
      },
    }),
    tool("listener", {
      on: { relayed: (id, { state }) => state.set(id, (state.get(id) ?? 0) + 1) },
      prepare: facts.prepares ? (ctx) => outside("fetch", () => ctx.state.set("prepared", true)) : undefined,
      promptPosition: "after-input",
      formatPrompt: ({ state }) => state.get("prepared") && "prepared",
      run: () => "",
    }),
    tool("large", { idempotent: true, run: () => world.random.hex(40_000) }),
    tool("hang", { timeoutSeconds: 5, run: () => new Promise(() => {}) }),
    tool("throws", {
      run() {
        throw new Error("as planned");
      },
    }),
  ];
}

function courier(world, facts, outside) {
  return {
    split: (text) => text.split(" | ").map((part) => ({ markup: part, plain: part })),
    download: () => outside("download", () => new Response("attached text")),
    typing: () => outside("typing", () => world.reach("typing")),
    preview: () => outside("preview", () => ({ handle: "shown" })),
    clearPreview: () => outside("clear", () => world.reach("preview cleared")),
    send: ({ to: { target }, text, isPlain, idempotencyKey }) =>
      outside("platform", () => {
        const fault = world.faultAt("platform", ["rate limit", "blocked", ...(isPlain ? [] : ["bad markup"])]);
        if (fault) world.reach(fault);
        if (fault === "rate limit")
          return { kind: "retry", reason: fault, afterMs: world.random.pick([3000, 1_000_000]) };
        if (fault === "bad markup") return { kind: "bad-markup", reason: fault };
        if (fault === "blocked") {
          facts.refused.add(idempotencyKey);
          return { kind: "refused", reason: fault };
        }
        facts.parts.push({ target, text, idempotencyKey });
        return { kind: "sent" };
      }),
  };
}

/** A platform that posts a message until it is acknowledged, and some time later may post it again. */
export async function post(world, facts, { session, id, text, user = "ana", hasFile, atMs, againAfterMs }) {
  const [channel, conversation] = session.split(":");
  const attachments = hasFile ? [{ name: "notes.txt", ref: id }] : [];
  const incoming = { kind: "message", id, conversation, sender: { id: user }, text, target: conversation, attachments };
  const input = {
    id,
    kind: "message",
    sender: { id: `chat:${user}` },
    replyTo: null,
    parts: [{ kind: "text", text }],
    hops: 0,
  };
  const messageAt = (nowMs) =>
    channel === "http"
      ? { kind: "input", session, input: { ...input, atMs: nowMs } }
      : { kind: "incoming", session, channel, incoming, atMs: nowMs };
  for (const waitMs of againAfterMs === undefined ? [atMs] : [atMs, againAfterMs]) {
    await world.clock.sleep(waitMs);
    let isAcknowledged = false;
    for (; !isAcknowledged; await world.clock.sleep(1000)) {
      void sendToInbox(world.spawn("webhook").ports, AGENT, messageAt(world.clock.now())).then(
        () => {
          isAcknowledged = true;
          if (user !== "eve") facts.acknowledged.push({ session, id, text });
        },
        () => {},
      );
    }
  }
}

/** An operator who pauses the agent for a while, and repeats each command until it succeeds. */
export async function pauseFor(world, facts, { atMs, durationMs }) {
  const command = async (run) => {
    const process = world.spawn("operator");
    let isDone = false;
    void run(process.ports, AGENT).then(
      () => {
        isDone = true;
      },
      () => {
        process.isAlive = false;
      },
    );
    while (process.isAlive && !isDone) await world.clock.sleep(200);
    if (!isDone) await command(run);
  };
  await world.clock.sleep(atMs);
  await command(pause);
  facts.paused = { fromMs: world.clock.now(), untilMs: world.clock.now() + durationMs };
  await world.clock.sleep(durationMs);
  await command(resume);
}

/** Beats of the heartbeat, before some of which the thing that it watches has changed. */
export async function beatFor(world, facts, pausesMs) {
  for (const pauseMs of pausesMs) {
    await world.clock.sleep(pauseMs);
    facts.level = world.random.chance(0.5) ? facts.level : `level-${world.clock.now()}`;
    void world.fire(scheduleInput({ kind: "heartbeat", name: "watch", at: new Date(world.clock.now()).toISOString() }));
  }
}

export function randomPosts(random) {
  const sessions = ["http:a", "chat:b"].slice(random.below(2), 1 + random.below(2) + 1);
  const spanMs = random.pick([100, 10_000, 60_000]);
  const lines = random.pick([[0], [0, 450, 450, 450, 1200]]);
  const padding = () => "\nline of text".repeat(random.pick(lines));
  const posts = Array.from({ length: 1 + random.below(6) }, (_, index) => ({
    session: random.pick(sessions),
    id: `m${index}`,
    text: random.chance(0.35)
      ? random.pick(["/stop", "/new", "/approve", "/approve", "/deny"])
      : `say-${index}${padding()}`,
    user: random.chance(0.8) ? "ana" : "bo",
    atMs: random.below(spanMs),
    againAfterMs: random.pick([undefined, undefined, 500, 400_000]),
  }));
  const stranger = (id) => ({ session: "chat:b", id, user: "eve", text: "/stop", atMs: random.below(spanMs) });
  return [
    ...posts.map((each) => ({ ...each, hasFile: each.text.startsWith("say-") && random.chance(0.2) })),
    ...(random.chance(0.2) ? [stranger("e1"), stranger("e2")] : []),
  ];
}

/** Once all is quiet, the people answer whatever is still open, so that every turn can end. */
export function lastWords(session, round) {
  return ["ana", "bo"].map((user) => ({ session, user, id: `last-${user}-${round}`, text: "/approve", atMs: 0 }));
}
