// The built product on the memory host, behind its real routes. For processes that have no test runner.
import { scriptedModel, testAgent } from "../../../dist/infra/testing/index.js";
import { manifestOf } from "../../../dist/shared/agent/manifest.js";
import { http, telegram } from "../../../dist/shared/channels/index.js";
import { receiver } from "../../../dist/shared/channels/telegram/receiver.js";
import { defineAgent, defineTool, secret } from "../../../dist/shared/index.js";
import { webhookApp } from "../../../dist/shared/runtime/http/app.js";
import { sendToInbox } from "../../../dist/shared/storage/queue/send.js";

const TOKEN = "a-test-token";

/** With `run`, the agent has that tool and the model calls it in its first move. The model's answer is the end of its prompt. */
export function rig({ run, input, calls = 1, limits } = {}) {
  let hasCalled = run === undefined;
  const echo = ({ messages }) => {
    // The model's own record of its requests would be most of what is measured.
    model.requests.length = 0;
    if (hasCalled) return messages.at(-1).text.slice(-400);
    hasCalled = true;
    return Array(calls).fill({ call: "work", input });
  };
  const notes = () => {
    model.requests.length = 0;
    return "Noted.";
  };
  const model = scriptedModel(echo, { notes });
  const token = secret("TOKEN");
  const agent = defineAgent({
    name: "test",
    model: { contextTokens: 128_000 },
    tools: run ? [defineTool({ name: "work", description: "Works.", run, timeoutSeconds: 800 })] : [],
    channels: [http({ token }), telegram({ token, webhookSecret: token, allow: "anyone" })],
    limits,
  });
  const bot = testAgent(agent, { model, secrets: { TOKEN } });
  const ports = bot.host.cloud.ports();
  const app = webhookApp(ports, manifestOf(agent), { telegram: receiver });

  return {
    bot,
    async request(path, body) {
      const headers = { authorization: `Bearer ${TOKEN}`, "x-telegram-bot-api-secret-token": TOKEN };
      const response = await app.request(path, { method: "POST", headers, body });
      return `${response.status} ${await response.text()}`;
    },
    ask: async (text = "Go.") => (await bot.send(text)).join("\n"),
    /** What the agent says to a message with a file, whose download has this body. */
    async attach(body) {
      const said = [];
      const send = async ({ text }) => said.push(text) && { kind: "sent" };
      bot.host.couriers = { telegram: { download: async () => new Response(body), send } };
      const incoming = { kind: "message", id: "1", conversation: "1", target: "1", sender: { id: "1" }, text: "" };
      await sendToInbox(ports, "test", {
        kind: "incoming",
        session: "telegram:1",
        channel: "telegram",
        incoming: { ...incoming, attachments: [{ name: "file", ref: "1" }] },
        atMs: bot.clock.now(),
      });
      await bot.run();
      return said.join("\n");
    },
  };
}

/** Every platform's parts for this Markdown. */
export async function splitters() {
  const names = ["telegram", "slack", "discord", "feishu", "whatsapp", "github"];
  return Promise.all(
    names.map(async (name) => (await import(`../../../dist/shared/channels/${name}/render.js`)).split),
  );
}
