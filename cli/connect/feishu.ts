import { botOf } from "../../shared/channels/feishu/api.ts";
import type { Connector } from "./connector.ts";

const SCOPES = [
  "im:message:send_as_bot",
  "im:message.p2p_msg:readonly",
  "im:message.group_at_msg:readonly",
  "im:message:readonly",
  "im:resource",
];

export const connector: Connector = {
  example:
    'feishu({ appId: "cli_…", appSecret: secret("FEISHU_APP_SECRET"), encryptKey: secret("FEISHU_ENCRYPT_KEY"), verificationToken: secret("FEISHU_VERIFICATION_TOKEN") })',
  needsPerson: true,
  secrets: {
    appSecret: "The App Secret, under Credentials & Basic Info",
    encryptKey: "The Encrypt Key, under Events & Callbacks, Encryption Strategy",
    verificationToken: "The Verification Token, on the same page",
  },

  prepare: () =>
    [
      "In the developer console (https://open.feishu.cn/app, or https://open.larksuite.com/app for Lark):",
      "1. Create a custom app, and add the Bot feature.",
      `2. Under Permissions & Scopes, add ${SCOPES.join(", ")}.`,
      "3. Under Events & Callbacks, Encryption Strategy, set an Encrypt Key. Without one, nothing is signed.",
      "4. Publish a version, which turns the bot on.",
    ].join("\n"),

  async check(setup) {
    const bot = await botOf(setup).catch((error: Error) => {
      const hint = 'Check appId, that a version with the bot is published, and for Lark, "apiUrl"';
      throw new Error(`${error.message}. ${hint}`, { cause: error.cause });
    });
    return `The bot is ${bot.app_name}. Its Encrypt Key and Verification Token are checked when you save its address.`;
  },

  register: async ({ webhookUrl }) =>
    [
      "With the agent running, finish under Events & Callbacks in the console:",
      `1. In Event Configuration, set the request URL to ${webhookUrl} and add the event im.message.receive_v1.`,
      "2. In Callback Configuration, set the same URL and add card.action.trigger, for approval buttons.",
      "3. Publish a new version.",
      "The console waits only a second for the agent. If it times out on a cold start, save again.",
    ].join("\n"),
};
