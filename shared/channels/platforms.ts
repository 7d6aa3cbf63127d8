import { anAllow, BUILT_IN, type Channel, channel, type PlatformOptions } from "../agent/channel.ts";
import { aWebAddress } from "../agent/model-options.ts";
import { aSecret, type Secret } from "../agent/secret.ts";
import { checkOptions, matching, optional, type Rule, someText } from "../base/options.ts";

/** What becomes of each of a platform's own options: a secret of one half, or a setting that must pass a rule. */
type Uses<Options> = Record<Exclude<keyof Options, keyof PlatformOptions>, "receiver" | "courier" | Rule>;

/** A channel that comes with Wakeloop. Its halves are `receiver.ts` and `courier.ts` in the folder of its name. */
function platform<Options extends PlatformOptions>(
  name: string,
  usualApiUrl: string,
  given: Options,
  uses: Uses<Options>,
): Channel {
  const entries = Object.entries<"receiver" | "courier" | Rule>(uses);
  const rules = Object.fromEntries(entries.map(([key, use]) => [key, typeof use === "string" ? aSecret : use]));
  checkOptions<PlatformOptions>(name, given, { ...rules, allow: anAllow, apiUrl: optional(aWebAddress) });

  const pick = <Value>(wanted: (use: unknown) => boolean): Record<string, Value> =>
    Object.fromEntries(
      entries.filter(([, use]) => wanted(use)).map(([key]) => [key, given[key as keyof Options] as Value]),
    );
  return channel({
    name,
    module: BUILT_IN + name,
    secrets: { receiver: pick<Secret>((use) => use === "receiver"), courier: pick<Secret>((use) => use === "courier") },
    options: { ...pick((use) => typeof use === "object"), apiUrl: (given.apiUrl ?? usualApiUrl).replace(/\/+$/, "") },
    allow: given.allow,
  });
}

export interface TelegramOptions extends PlatformOptions {
  token: Secret;
  /** Any value of your own, which Telegram repeats with each update. */
  webhookSecret: Secret;
}

/** A Telegram bot. A workspace is a group, by its chat id. */
export function telegram(options: TelegramOptions): Channel {
  return platform("telegram", "https://api.telegram.org", options, { token: "courier", webhookSecret: "receiver" });
}

export interface SlackOptions extends PlatformOptions {
  /** The bot token, which begins `xoxb-`. */
  token: Secret;
  signingSecret: Secret;
}

/** A Slack app. A workspace is a team, by its id. */
export function slack(options: SlackOptions): Channel {
  return platform("slack", "https://slack.com/api", options, { token: "courier", signingSecret: "receiver" });
}

export interface DiscordOptions extends PlatformOptions {
  /** The bot token. */
  token: Secret;
  publicKey: Secret;
}

/** A Discord app, by slash commands and buttons. A workspace is a server, by its id. */
export function discord(options: DiscordOptions): Channel {
  return platform("discord", "https://discord.com/api/v10", options, { token: "courier", publicKey: "receiver" });
}

export interface FeishuOptions extends PlatformOptions {
  appId: string;
  appSecret: Secret;
  encryptKey: Secret;
  verificationToken: Secret;
}

/** A Feishu app or, with `apiUrl: "https://open.larksuite.com"`, a Lark one. A workspace is a tenant, by its key. */
export function feishu(options: FeishuOptions): Channel {
  return platform("feishu", "https://open.feishu.cn", options, {
    appId: someText,
    appSecret: "courier",
    encryptKey: "receiver",
    verificationToken: "receiver",
  });
}

export interface WhatsAppOptions extends PlatformOptions {
  phoneNumberId: string;
  token: Secret;
  appSecret: Secret;
  /** Any value of your own, which Meta repeats when it checks the webhook. */
  verifyToken: Secret;
}

/** A number on the WhatsApp Cloud API. */
export function whatsapp(options: WhatsAppOptions): Channel {
  return platform("whatsapp", "https://graph.facebook.com/v23.0", options, {
    phoneNumberId: matching(
      /^\d+$/,
      "the digits of the number's id on the API Setup page, as a string, and not the number itself",
    ),
    token: "courier",
    appSecret: "receiver",
    verifyToken: "receiver",
  });
}

export interface GitHubOptions extends PlatformOptions {
  /** That of the account which the agent answers as. */
  token: Secret;
  webhookSecret: Secret;
}

/** Issues and pull requests. A workspace is a repository's owner, and admits its members and collaborators. */
export function github(options: GitHubOptions): Channel {
  return platform("github", "https://api.github.com", options, { token: "courier", webhookSecret: "receiver" });
}
