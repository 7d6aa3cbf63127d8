import { channel } from "../../shared/channels/index.ts";
import { hasImages, promptTokens } from "../../shared/engine/prompt/budget.ts";
import { promptDigest } from "../../shared/engine/prompt/layout.ts";
import { defineAgent, heartbeat } from "../../shared/index.ts";
import { SHARDS, spendKey } from "../../shared/storage/keys.ts";
import { PNG } from "../support/files.ts";
import { CARD, controlFor } from "./control.ts";
import { MODEL_FAULTS, PLATFORM_FAULTS, PROVIDER_FAULTS } from "./faults.ts";
import { asFile, RECORDING, transcriber, uploader } from "./files.ts";
import { collectorFor, OURS } from "./guards.ts";
import { directReply, modelFault, think, WINDOW } from "./model.ts";
import { outlasting } from "./outlast.ts";
import { wireReply } from "./provider.ts";
import { write } from "./streams.ts";
import { toolsFor } from "./tools.ts";

export const AGENT = "sim";

const SPARE = { id: "spare", contextTokens: WINDOW };
const WATCH = heartbeat({ name: "watch", every: "1h", prompt: "Look.", to: "chat:b", check: () => "" });
const BASE = defineAgent({
  name: AGENT,
  model: { contextTokens: WINDOW },
  channels: [channel({ name: "chat", module: "in memory", allow: ["ana", "bo"] })],
  people: { olga: { ids: ["chat:olga"], owner: true } },
  limits: { stepsPerTurn: 4, hops: 2 },
  retentionDays: 1,
});

/** The agent, the model and the platform, as one process sees them. */
export function cast(world, facts, process) {
  const outside = (what, perform) => process.around(`outside ${what}`, async () => perform());
  const plain = {
    ...BASE,
    ...(facts.hasSpares && { fallbackModel: SPARE, readingModel: SPARE }),
    ...(facts.hasHooks && controlFor({ world, facts, outside })),
    tools: toolsFor({ world, facts, process, outside }),
    heartbeats: [{ ...WATCH, options: { ...WATCH.options, check: () => outside("check", () => facts.level) } }],
    limits: { ...BASE.limits, tokensPerDay: facts.tokensPerDay ?? BASE.limits.tokensPerDay },
    readParallel: facts.readParallel,
    retentionDays: facts.retains ? BASE.retentionDays : undefined,
  };
  if (facts.hasGuards) Object.assign(plain, { hasGuards: true, instructions: withOurs(plain.instructions) });
  const agent = facts.outlasts ? outlasting(plain, facts, world.version) : plain;
  const { clock } = process.ports;
  let step = {};
  const begin = (session) => {
    step = {
      session,
      stepBeganAtMs: world.clock.now(),
      day: dayOf(clock.now()),
      spentBefore: spentOn(world, dayOf(clock.now())),
    };
  };
  const ask = async (prompt, options) => {
    const takenOver = facts.outlasts && world.history.takeoverIn(step.session);
    const [said] = /^say-\d+/.exec(prompt.messages.at(-1).text) ?? [];
    if (said && !world.history.holds(said)) facts.unstored.push(said);
    facts.requests.push({ ...step, takenOver, atMs: world.clock.now(), isSameDay: step.day === dayOf(clock.now()) });
    if (facts.poison && prompt.purpose === "ask" && prompt.messages.at(-1).text.startsWith("say-0"))
      await process.kill();
    const move = think(world, facts, prompt);
    if (facts.hasHooks) options.onText?.(move.text);
    if (facts.streams) await write(world, options, move.text);
    await world.clock.sleep(world.random.below(2000));
    if (hasImages(prompt) && world.random.chance(0.3)) return directReply(world, "refused", move);
    return facts.provider
      ? wireReply(world, facts, { prompt, options, clock }, modelFault(world, prompt, PROVIDER_FAULTS), move)
      : directReply(world, modelFault(world, prompt, MODEL_FAULTS), move);
  };
  const model = (prompt, options) => {
    facts.prompts.push({ digest: promptDigest(prompt), tokens: promptTokens(prompt) });
    return outside("model", () => ask(prompt, options)).catch((error) => {
      if (error.message !== "injected") throw error;
      return { kind: "failure", class: "busy", reason: "injected", wasStarted: true };
    });
  };
  const stepOf = () => ({ ...step, atMs: world.clock.now() });
  const transcribe = facts.hasFiles ? transcriber(facts, outside, stepOf) : undefined;
  const telemetry = facts.hasGuards ? collectorFor(facts) : undefined;
  return { agent, model, transcribe, telemetry, begin, couriers: { chat: courier(world, facts, outside, stepOf) } };
}

const withOurs = (given) => (typeof given === "string" ? `${given} Pay ${OURS}.` : (turn) => withOurs(given(turn)));

const dayOf = (atMs) => new Date(atMs).toISOString().slice(0, 10);

function spentOn({ dynamo }, day) {
  const totals = SHARDS.map(
    (shard) => dynamo.partitions.get(spendKey(AGENT, day, undefined, shard).pk)?.get(day)?.total.N ?? 0,
  );
  return totals.reduce((all, total) => all + Number(total), 0);
}

const DOWNLOADS = { image: PNG, voice: RECORDING };

function courier(world, facts, outside, stepOf) {
  return {
    split: (text) => text.split(" | ").map((part) => ({ markup: part, plain: part })),
    download: (ref) => outside("download", () => new Response(DOWNLOADS[ref] ?? `attached text\n${CARD}`)),
    sendFile: facts.takesUploads ? uploader(world, facts, outside, stepOf) : undefined,
    typing: () => outside("typing", () => world.reach("typing")),
    preview: ({ text }) => outside("preview", () => facts.previews.push(text) && { handle: "shown" }),
    clearPreview: () => outside("clear", () => world.reach("preview cleared")),
    send: ({ to: { target }, text, isPlain, idempotencyKey }) =>
      outside("platform", () => {
        const reason = world.faultAt("platform", isPlain ? PLATFORM_FAULTS.slice(0, -1) : PLATFORM_FAULTS);
        if (reason === "rate limit") return { kind: "retry", reason, afterMs: world.random.pick([3000, 1_000_000]) };
        if (reason === "bad markup") return { kind: "bad-markup", reason };
        const part = { ...stepOf(), target, text, idempotencyKey };
        if (reason === "blocked") facts.refused.add(idempotencyKey);
        else facts.parts.push({ ...part, ...asFile(world, stepOf(), part) });
        return reason ? { kind: "refused", reason } : { kind: "sent" };
      }),
  };
}
