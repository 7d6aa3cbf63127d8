import { brand } from "../../agent/brand.ts";
import { checkOptions } from "../../agent/options.ts";
import { aSecret, type Secret } from "../../agent/secret.ts";
import type { Channel } from "../channel.ts";

/** The `/v1` API. Whoever holds `token` may read every `http` session and speak for any user. */
export function http(options: { token: Secret }): Channel {
  checkOptions("http", options, { token: aSecret });
  return brand("channel", { name: "http", secrets: { receiver: { token: options.token }, courier: {} }, options: {} });
}
