import type { Channel, PlatformOptions } from "../../agent/channel.ts";
import type { Secret } from "../../agent/secret.ts";
import { matching } from "../../base/options.ts";
import { platform } from "../platform.ts";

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
