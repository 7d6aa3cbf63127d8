import { TelegramServer } from "telegram-test-api/lib/telegramServer.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { serveApi } from "../../shared/channels/harness.ts";
import { folderWith } from "../../support/folders.ts";
import { dev, platformAgent, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const env = { TELEGRAM_TOKEN: "99:token", TELEGRAM_WEBHOOK_SECRET: "hook-secret" };
const BOOK = '{ name: "book", description: "Book a table.", approval: "always", run: () => "table 7" }';

test("against a Telegram server that we did not write: connect, a request, its button, and a stranger", async () => {
  // Its HTTP client would send even loopback requests to a proxy.
  vi.stubEnv("no_proxy", "*");
  onTestFinished(() => vi.unstubAllEnvs());
  const telegram = new TelegramServer();
  const api = await serve(0, telegram.webServer);
  telegram.config.apiURL = api.url;
  const model = await strictModel(({ messages }) =>
    messages.at(-1).role === "tool" ? `You have **${messages.at(-1).content}** & a view.` : { call: "book" },
  );
  onTestFinished(() => Promise.all([api.close(), model.close()]));

  const secrets = { token: "TELEGRAM_TOKEN", webhookSecret: "TELEGRAM_WEBHOOK_SECRET" };
  const agent = platformAgent("telegram", secrets, { apiUrl: api.url }, "11")
    .replace("{ defineAgent,", "{ defineAgent, defineTool,")
    .replace("people:", `model: { id: "strict", baseUrl: "${model.url}" }, tools: [defineTool(${BOOK})], people:`);
  const cwd = folderWith({ "agent.ts": agent });
  const { url } = await dev(cwd, env);

  // The server keeps the secret that it is given, and does not send it.
  const relay = await serveApi(async ({ path, body }) => {
    const headers = { "x-telegram-bot-api-secret-token": telegram.webhooks[env.TELEGRAM_TOKEN].secret_token };
    return [(await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).status, {}];
  });
  expect(await wakeloop(["connect", "telegram", "--url", relay], { cwd, env })).toMatchObject({ code: 0 });

  const [ana, stranger] = [11, 33].map((id) => telegram.getClient(env.TELEGRAM_TOKEN, { userId: id, chatId: id }));
  const reply = async (index) => (await until(() => telegram.storage.botMessages[index])).message;
  await ana.sendMessage(ana.makeMessage("Book a table."));
  const [[approve]] = (await reply(0)).reply_markup.inline_keyboard;
  await ana.sendCallback(ana.makeCallbackQuery(approve.callback_data));
  expect(await reply(1)).toMatchObject({
    chat_id: 11,
    parse_mode: "HTML",
    text: "You have <b>table 7</b> &amp; a view.",
  });

  await stranger.sendCommand(stranger.makeCommand("/start"));
  expect(await reply(2)).toMatchObject({ chat_id: 33, text: expect.stringContaining("telegram:33") });
  expect([telegram.storage.botMessages.length, model.requests.length]).toEqual([3, 2]);
});
