import type { Channel } from "../agent/channel.ts";
import { aSecret, type Secret } from "../agent/secret.ts";
import { brand } from "../base/brand.ts";
import { checkOptions } from "../base/options.ts";

/** The `/v1` API. Whoever holds `token` may read every `http` session and speak for any user. */
export function http(options: { token: Secret }): Channel {
  checkOptions("http", options, { token: aSecret });
  return brand("channel", { name: "http", secrets: { receiver: { token: options.token }, courier: {} }, options: {} });
}
