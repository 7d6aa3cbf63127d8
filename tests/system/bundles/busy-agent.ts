/** Two tools that between them use all of `ctx`, with values too large for an item or a message. */
const TOOLS = `
const noise = () => randomBytes(45_000).toString("base64");
const aborted = (signal) => signal.aborted || new Promise((resolve) => signal.addEventListener("abort", resolve));

const toolsOn = (place, runOn) => [
  defineTool({
    name: "busy_" + place, description: "Uses everything.", runOn, secrets: { key: secret("TOOL_KEY") },
    async run(_input, { store, cache, schedules, embed, state, secrets }) {
      await store.put("tea", "oolong");
      const stored = [(await store.get("tea")).value, (await store.list()).entries.length];
      await store.delete("tea");
      await cache.set("page", noise());
      const cached = (await cache.get("page")).length;
      await cache.delete("page");
      const { id } = await schedules.create({ text: "Daily.", every: "1d" });
      const isCancelled = (await schedules.list()).some((listed) => listed.id === id) && (await schedules.cancel(id));
      await schedules.create({ text: "Soon, from " + place + ".", in: "1s" });
      state.set("large", noise());
      return [stored, cached, isCancelled, (await embed(["tea"])).vectors, secrets.key.length].join(" ");
    },
  }),
  ...[["resume_", 4], ["hold_", 120]].map(([name, timeoutSeconds]) => defineTool({
    name: name + place, description: "Waits for its signal.", runOn, idempotent: true, timeoutSeconds,
    async *run(_input, { state, cursor, signal }) {
      if (cursor !== undefined) return "Resumed with " + state.get("large").length + ".";
      state.set("large", noise());
      yield toolReturn("Begun.", { cursor: "first" });
      yield toolReturn("Holding", { category: "progress" });
      await aborted(signal);
    },
  })),
  defineTool({
    name: "sizes_" + place, description: "Measures the files.", runOn,
    async *run(_input, { files }) {
      const sizes = [];
      for (const { name } of await files.list()) sizes.push((await files.read(name)).length);
      yield toolReturn("Sizes: " + sizes, { category: "file", name: "sizes.txt" });
    },
  }),
  defineTool({ name: "dump_" + place, description: "Dumps.", runOn, run: () => "A line.\\n".repeat(40_000) + "The needle." }),
];`;

/** The source of an agent that has a use for every right. */
export function busyAgent({ modelUrl, embeddingUrl, telegramUrl }) {
  return `import { randomBytes } from "node:crypto";
import { defineAgent, defineTool, heartbeat, secret, toolReturn, trigger, waitFor } from "wakeloop";
import { http, telegram } from "wakeloop/channels";
import { agentTool, handoff, reminders } from "wakeloop/tools";
${TOOLS}
export default defineAgent({
  name: "test",
  model: { id: "strict", baseUrl: "${modelUrl}", apiKey: secret("MODEL_KEY"), contextTokens: 32_000 },
  embeddingModel: { id: "e", baseUrl: "${embeddingUrl}" },
  tools: [
    toolsOn("cloud"),
    toolsOn("laptop", "laptop"),
    reminders(),
    defineTool({ name: "risky", description: "Asks first.", approval: "always", run: () => "Risked." }),
    defineTool({ name: "refund", description: "Asks finance.", approval: "always", approvalTo: "http:finance", run: () => "Paid." }),
    defineTool({ name: "build", description: "Waits.", run({ key }, { callbackUrl }) {
      if (key === undefined) console.log("Call back at", callbackUrl);
      return waitFor({ key });
    }, input: { type: "object", properties: { key: { type: "string" } } } }),
    agentTool(defineAgent({ name: "helper", tools: [defineTool({ name: "look", description: "Looks.", run: () => "Looked." })] })),
    handoff({ to: "http:staff" }),
  ],
  channels: [
    http({ token: secret("WAKELOOP_TOKEN"), jwt: { secret: secret("JWT_SECRET"), issuer: "shop", audience: "chat" } }),
    telegram({ token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET"), apiUrl: "${telegramUrl}" }),
  ],
  people: { ana: { ids: ["telegram:11"] }, bo: { ids: ["telegram: 22"] } },
  limits: { remindersPerPerson: 100 },
  retentionDays: 30,
  triggers: [
    trigger({ name: "hook", secret: secret("HOOK_SECRET"), to: "http:hook", prompt: (event) => event.title }),
    trigger({ name: "alarms", eventPattern: { source: ["aws.cloudwatch"] }, to: "ana", prompt: (event) => event.detail.title }),
  ],
  heartbeats: [
    heartbeat({
      name: "long", every: "1h", to: "ana", prompt: "Look. ".repeat(6000) + "The long prompt ends.",
      secrets: { key: secret("TOOL_KEY") }, check: ({ secrets }) => secrets.key.length,
    }),
    heartbeat({ name: "short", every: "1h", to: "http:ops", prompt: "The short prompt." }),
  ],
});
`;
}
