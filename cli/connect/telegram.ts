import type { UserFromGetMe, WebhookInfo } from "@grammyjs/types";
import { resultOf, UPDATE_KINDS } from "../../shared/channels/telegram/api.ts";
import type { Connector } from "./connector.ts";

const LATELY_MS = 60 * 60_000;

const COMMANDS = {
  stop: "End what I am doing",
  new: "Start a new conversation",
  status: "Say what I am doing",
  help: "List the commands",
};

export const connector: Connector = {
  example: 'telegram({ token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET") })',
  secrets: { token: "The token that @BotFather gives for /newbot" },

  async check(setup) {
    if (!/^[\w-]{1,256}$/.test(setup.secrets.webhookSecret ?? ""))
      throw new Error('the webhook secret may hold only letters, digits, "_" and "-"');
    const self = await resultOf<UserFromGetMe>(setup, "getMe");
    return [
      `The bot is @${self.username}. To try it with no public address, run "wakeloop dev --poll".`,
      !self.can_read_all_group_messages &&
        "In groups it gets commands and replies, but no @mentions. For those, turn /setprivacy off at @BotFather and add it again.",
    ]
      .filter(Boolean)
      .join("\n");
  },

  async registered(setup) {
    const info = await resultOf<WebhookInfo>(setup, "getWebhookInfo");
    const isRecent = (info.last_error_date ?? 0) * 1000 > setup.nowMs - LATELY_MS;
    return { url: info.url ?? "", problem: isRecent ? info.last_error_message : undefined };
  },

  async register(setup) {
    await resultOf(setup, "setWebhook", {
      url: setup.webhookUrl,
      secret_token: setup.secrets.webhookSecret,
      allowed_updates: UPDATE_KINDS,
    });
    const commands = Object.entries(COMMANDS).map(([command, description]) => ({ command, description }));
    // The menu is a nicety, and the commands work without it.
    await resultOf(setup, "setMyCommands", { commands }).catch(() => {});
    return `Telegram now sends updates to ${setup.webhookUrl}.`;
  },
};
