import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

// Discord's interaction tokens and Slack's response URLs speak as the bot, and a reply's address goes into the log and to `tool`.

const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;

function keyFrom(botToken: string): Buffer {
  return Buffer.from(hkdfSync("sha256", botToken, "", "wakeloop reply address", 32));
}

export function seal(token: string, botToken: string): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, keyFrom(botToken), iv);
  return Buffer.concat([iv, cipher.update(token), cipher.final(), cipher.getAuthTag()]).toString("base64url");
}

/** Undefined if the bot token has changed since. */
export function unseal(sealed: string, botToken: string): string | undefined {
  try {
    const bytes = Buffer.from(sealed, "base64url");
    const decipher = createDecipheriv(CIPHER, keyFrom(botToken), bytes.subarray(0, IV_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
