import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { platform } from "../platform.ts";

export interface DiscordOptions extends PlatformOptions {
  /** The bot token. */
  token: Secret;
  publicKey: Secret;
}

/** A Discord app, by slash commands and buttons. A workspace is a server, by its id. */
export function discord(options: DiscordOptions): Channel {
  return platform("discord", "https://discord.com/api/v10", options, { token: "courier", publicKey: "receiver" });
}
