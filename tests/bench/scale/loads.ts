import { scriptedModel } from "../../../infra/testing/scripted-model.ts";
import { channel, http } from "../../../shared/channels/index.ts";
import { defineAgent, defineTool, secret } from "../../../shared/index.ts";
import { DAY_MS } from "../../../shared/storage/activity.ts";
import { pause, resume } from "../../../shared/storage/pause.ts";
import { memory } from "../../../shared/tools/index.ts";
import { REFERENCE_TURN } from "../../support/meter.ts";
import { Fleet, SECRET } from "./fleet.ts";

const AGENT = "agent";
const MODEL_MS = 2000;
const TOOL_MS = 500;

/** A turn asks the model, runs a tool and asks again. `replies` has all that the chat platform was sent. */
export function fleetFor({ tools = [], limits, allow = "anyone", move }) {
  const replies = [];
  const lookUp = (clock) =>
    defineTool({
      name: "look_up",
      description: "Looks something up.",
      async run(_input, { store }) {
        if (tools.length > 0) await store.get("preferences");
        await clock.sleep(TOOL_MS);
        return REFERENCE_TURN.result;
      },
    });
  const answer = ({ messages }) => (messages.at(-1).role === "tool" ? REFERENCE_TURN.answer : { call: "look_up" });
  const courier = {
    split: (text) => [{ markup: text, plain: text }],
    send: async ({ text }) => replies.push(text) && { kind: "sent" },
    brief: async ({ target }) => ({
      text: "Review it.",
      target,
      file: { name: "change.txt", mediaType: "text/plain", text: "A change." },
    }),
  };
  const fleet = new Fleet({
    agentOn: (clock) => ({
      ...defineAgent({
        name: AGENT,
        tools: [lookUp(clock), ...tools],
        channels: [http({ token: secret("TOKEN") }), channel({ name: "chat", module: "./unused.ts", allow })],
        people: { owner: { ids: ["chat:owner"], owner: true } },
        limits: { tokensPerDay: 1e12, ...limits },
      }),
      embedder: async (texts) => ({ model: "embedder", vectors: texts.map(() => [1, 0]), tokens: 20 }),
    }),
    modelOn:
      (clock) =>
      async (...request) => {
        await clock.sleep(MODEL_MS);
        return scriptedModel(move ?? answer).model(...request);
      },
    couriers: { chat: courier },
    receivers: { chat: { receive: ({ body }) => ({ incoming: [JSON.parse(Buffer.from(body))] }) } },
  });
  return Object.assign(fleet, { replies });
}

async function call(fleet, path, body) {
  const headers = { authorization: `Bearer ${SECRET}` };
  const response = await fleet.request(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
  return response;
}

/** Posts as the default sender, and long-polls for the answer. */
async function overHttp(fleet, index) {
  const path = `/v1/sessions/${index}/messages`;
  const { id } = await (await call(fleet, path, { text: REFERENCE_TURN.question })).json();
  for (let page = { status: "working" }; page.status === "working"; ) {
    page = await (await call(fleet, `${path}?awaiting=${id}&wait=25&after=${page.next ?? ""}`)).json();
    fleet.replies.push(...page.messages.flatMap(({ role, text }) => (role === "assistant" ? text : [])));
  }
}

/** Each person has a chat of their own. */
const inChat = (more) => (fleet, index) =>
  call(fleet, "/webhooks/chat", {
    ...{ kind: "message", id: `${fleet.clock.now()}`, conversation: `${index}`, target: `${index}` },
    ...{ sender: { id: `${index}` }, text: REFERENCE_TURN.question, ...more },
  });

const isAnswer = (text) => text === REFERENCE_TURN.answer.trim();

/**
 * `send` is one person's turn, and each must get a reply that passes `isReply`. `before` is not counted, and is given a
 * function that has everyone take a turn. `after` is counted.
 */
export const LOADS = [
  { name: "New sessions", limits: { tokensPerPersonPerDay: 1e12 }, send: overHttp, isReply: isAnswer },
  {
    name: "Midnight",
    send: inChat(),
    isReply: isAnswer,
    async before(fleet, everyone) {
      await everyone();
      await fleet.clock.sleep(DAY_MS);
    },
  },
  {
    name: "Memory",
    tools: [memory()],
    limits: { tokensPerPersonPerDay: 1e6 },
    send: inChat(),
    isReply: isAnswer,
  },
  { name: "Strangers", allow: [], send: inChat(), isReply: (text) => text.startsWith("I do not know you") },
  { name: "Strangers' tasks", allow: [], send: inChat({ task: { isForStrangers: true } }), isReply: isAnswer },
  {
    name: "Pause",
    send: inChat(),
    isReply: isAnswer,
    before: (fleet) => pause(fleet.ports(), AGENT),
    after(fleet) {
      const ports = fleet.ports();
      // The command waits for each wake to be queued.
      const send = (...message) => fleet.clock.sleep(5).then(() => ports.inbox.send(...message));
      return resume({ ...ports, inbox: { send } }, AGENT);
    },
  },
  {
    name: "Outage",
    move: () => ({ fail: "The key is not valid.", status: 401 }),
    send: inChat(),
    isReply: (text) => /turn_/.test(text) && !text.includes("It showed in"),
  },
];
