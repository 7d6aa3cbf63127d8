import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { platform } from "../platform.ts";

export interface GitHubOptions extends PlatformOptions {
  /** That of the account which the agent answers as. */
  token: Secret;
  webhookSecret: Secret;
}

/** Issues and pull requests. A workspace is a repository's owner, and admits its members and collaborators. */
export function github(options: GitHubOptions): Channel {
  return platform("github", "https://api.github.com", options, { token: "courier", webhookSecret: "receiver" });
}
