import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { someText } from "../../base/options.ts";
import { platform } from "../platform.ts";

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
