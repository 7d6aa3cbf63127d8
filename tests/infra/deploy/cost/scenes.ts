import { expect, vi } from "vitest";
import { preload } from "../../../../infra/memory/preload.ts";
import { startingLater } from "../../../../infra/memory/scheduler.ts";
import { settingsOf } from "../../../../infra/settings.ts";
import { http, telegram } from "../../../../shared/channels/index.ts";
import { courier } from "../../../../shared/channels/telegram/courier.ts";
import { receiver } from "../../../../shared/channels/telegram/receiver.ts";
import { defineAgent, secret } from "../../../../shared/index.ts";
import { standingSchedules } from "../../../../shared/runtime/schedules/deployed-schedules.ts";
import { tool } from "../../../support/agents.ts";
import { bytesOf, REFERENCE_TURN } from "../../../support/meter.ts";
import { ASSUMED } from "./assumptions.ts";
import { MeteredDeployment, SECRET } from "./deployment.ts";
// `webhook` loads these on first use, which would take real time while the clock runs on.
import "../../../../shared/runtime/http/stream/ai-sdk.ts";
import "../../../../shared/runtime/http/wait.ts";
import "../../../../shared/runtime/http/webhooks.ts";

const { question, result, answer } = REFERENCE_TURN;
const TOKEN_CHARS = 4;
/** DynamoDB bills this for each item that it stores. */
const ITEM_OVERHEAD_BYTES = 100;
/** It differs from turn to turn, so that the first word meets a reader's polls at every phase. */
const firstWordMsOf = (turn) => ASSUMED.firstWordMs + 18 * (turn - (ASSUMED.sessionTurns - 1) / 2);
const BETWEEN_TURNS_MS = 120_000;
const DAY_MS = 86_400_000;

const HTTP = [http({ token: secret("TOKEN") })];
const BEARER = { authorization: `Bearer ${SECRET}`, "content-type": "application/json" };
const posting = (body, headers = BEARER) => ({ method: "POST", headers, body: JSON.stringify(body) });

/** Each plays one turn as its client does, and gives the answer that the person has in the end. */
export const CLIENTS = {
  telegram: {
    title: "Telegram",
    channels: [telegram({ token: secret("BOT"), webhookSecret: secret("HOOK"), apiUrl: "https://telegram.test" })],
    async play(deployment, turn) {
      const sent = new Promise((resolve) =>
        vi.stubGlobal("fetch", async (url, { body }) => {
          deployment.sendOut(body);
          await deployment.clock.sleep(ASSUMED.serviceMs.platform);
          if (url.endsWith("/sendMessage")) resolve(JSON.parse(body).text);
          return Response.json({ ok: true, result: true });
        }),
      );
      const message = {
        ...{ message_id: turn + 1, date: Math.floor(deployment.clock.now() / 1000), text: question },
        ...{ from: { id: 11, is_bot: false, first_name: "Ana" }, chat: { id: 11, type: "private" } },
      };
      const headers = { "x-telegram-bot-api-secret-token": SECRET };
      await deployment.request("/webhooks/telegram", posting({ update_id: turn + 1, message }, headers));
      return { text: (await sent).replaceAll("&quot;", '"') };
    },
  },

  stream: {
    title: "Stream",
    channels: HTTP,
    async play(deployment, turn) {
      const messages = [{ id: `message-${turn}`, role: "user", parts: [{ type: "text", text: question }] }];
      const chunks = await deployment.request("/v1/ai-sdk", posting({ id: "chat", messages }));
      const pieces = chunks.filter(({ text }) => text.includes('"text-delta"'));
      const text = pieces.map((piece) => JSON.parse(piece.text.slice("data: ".length)).delta).join("");
      return { text, piecesAtMs: pieces.map(({ atMs }) => atMs) };
    },
  },

  longPoll: {
    title: "Long poll",
    channels: HTTP,
    async play(deployment, turn, cursor) {
      const [path, id] = ["/v1/sessions/chat/messages", `message-${turn}`];
      await deployment.request(path, posting({ id, text: question }));
      for (let [seen, text] = ["", ""]; ; ) {
        const query = new URLSearchParams({ awaiting: id, wait: "25", seen, ...cursor });
        const page = JSON.parse((await deployment.request(`${path}?${query}`, { headers: BEARER }))[0].text);
        if (page.next) cursor.after = page.next;
        [seen, text] = [page.seen, page.messages.at(-1)?.text ?? text];
        if (page.status === "idle") return { text };
      }
    },
  },
};

/** Chat Completions, streamed: first a call, and then the answer. It notes when each answer's first word came. */
function provider(deployment, modelMs, firstWordsAtMs) {
  const event = (value) => Buffer.from(`data: ${JSON.stringify(value)}\n\n`);
  const delta = (delta, finish_reason) => event({ choices: [{ index: 0, delta, finish_reason }] });
  async function* reply({ clock }, body) {
    const endMs = clock.now() + modelMs;
    const isAnswer = JSON.parse(body).messages.at(-1).role === "tool";
    await clock.sleep(isAnswer ? firstWordMsOf(firstWordsAtMs.length) : modelMs);
    if (isAnswer) firstWordsAtMs.push(clock.now());
    for (let at = 0; isAnswer && at < answer.length; at += TOKEN_CHARS) {
      yield delta({ content: answer.slice(at, at + TOKEN_CHARS) });
      await clock.sleep(Math.round(((endMs - clock.now()) * TOKEN_CHARS) / (answer.length - at)));
    }
    const call = { index: 0, id: `call_${firstWordsAtMs.length}`, function: { name: "lookup", arguments: "{}" } };
    yield isAnswer ? delta({}, "stop") : delta({ tool_calls: [call] }, "tool_calls");
    yield event({
      choices: [],
      usage: { prompt_tokens: Math.ceil(body.length / TOKEN_CHARS), completion_tokens: 100 },
    });
    yield Buffer.from("data: [DONE]\n\n");
  }
  return async (_url, { body }) => {
    deployment().sendOut(body);
    return { status: 200, headers: [], body: reply(deployment(), body) };
  };
}

async function deploy(channels, { memoryMb = {}, modelMs = ASSUMED.modelMs } = {}) {
  await preload();
  const agent = defineAgent({
    name: "assistant",
    instructions: result.repeat(ASSUMED.instructionChars / result.length),
    model: { id: "a-model", baseUrl: "https://model.test/v1", apiKey: secret("KEY"), contextTokens: 128_000 },
    tools: [tool("lookup", () => deployment.clock.sleep(ASSUMED.toolMs).then(() => result))],
    people: { ana: { ids: channels.map(({ name }) => `${name}:11`) } },
    channels,
  });
  const [settings, firstWordsAtMs] = [settingsOf(agent), []];
  for (const [name, size] of Object.entries(memoryMb)) settings.functions[name].memoryMb = size;
  const transport = provider(() => deployment, modelMs, firstWordsAtMs);
  const platforms = { receivers: { telegram: receiver }, couriers: { telegram: courier } };
  const deployment = new MeteredDeployment({ agent, settings, transport, ...platforms });
  return { deployment, firstWordsAtMs };
}

/** What was used, over `count`. */
function shareOf({ usage, settings }, count) {
  expect(usage.sums.warnings).toBeUndefined();
  const used = Object.fromEntries(Object.entries(usage.sums).map(([name, sum]) => [name, sum / count]));
  return { used, secrets: [...usage.secrets], metrics: usage.metrics.size, functions: settings.functions };
}

/** The mean of a session's turns. `changes` may have another `modelMs`, and in `memoryMb` other sizes by function. */
export async function measureTurn({ channels, play }, changes) {
  const { deployment, firstWordsAtMs } = await deploy(channels, changes);
  const [{ clock, cloud, usage }, cursor, turns] = [deployment, {}, []];
  for (let turn = 0; turn < ASSUMED.sessionTurns; turn++) {
    const { text, piecesAtMs } = await deployment.run(() => play(deployment, turn, cursor));
    expect(text.trim()).toBe(answer.trim());
    turns.push({ firstWordAtMs: firstWordsAtMs[turn], piecesAtMs });
    await deployment.run(() => clock.sleep(BETWEEN_TURNS_MS));
  }
  // Timers that outlast the session belong to it too.
  await deployment.run(() => clock.sleep(DAY_MS));
  for (const items of cloud.table.partitions.values())
    for (const item of items.values()) usage.add({ tableBytes: bytesOf(item) + ITEM_OVERHEAD_BYTES });
  for (const object of cloud.blobs.objects.values()) usage.add({ s3Bytes: object.length });
  return { ...shareOf(deployment, ASSUMED.sessionTurns), turns };
}

/** A day in which nobody writes. */
export async function measureIdleDay() {
  const { deployment } = await deploy(HTTP);
  const { agent, clock, cloud } = deployment;
  for (const schedule of standingSchedules(agent))
    cloud.scheduler.create(startingLater(schedule, clock.now()), clock.now());
  await deployment.run(() => clock.sleep(DAY_MS + 1));
  return shareOf(deployment, 1);
}
