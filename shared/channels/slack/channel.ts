import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { platform } from "../platform.ts";

export interface SlackOptions extends PlatformOptions {
  /** The bot token, which begins `xoxb-`. */
  token: Secret;
  signingSecret: Secret;
}

/** A Slack app. A workspace is a team, by its id. */
export function slack(options: SlackOptions): Channel {
  return platform("slack", "https://slack.com/api", options, { token: "courier", signingSecret: "receiver" });
}
