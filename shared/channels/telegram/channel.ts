import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { platform } from "../platform.ts";

export interface TelegramOptions extends PlatformOptions {
  token: Secret;
  /** Any value of your own, which Telegram repeats with each update. */
  webhookSecret: Secret;
}

/** A Telegram bot. A workspace is a group, by its chat id. */
export function telegram(options: TelegramOptions): Channel {
  return platform("telegram", "https://api.telegram.org", options, { token: "courier", webhookSecret: "receiver" });
}
