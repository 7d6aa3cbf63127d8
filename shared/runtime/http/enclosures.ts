import { isRecord } from "../../base/options.ts";
import { fileName } from "../../base/text/file-name.ts";
import { mediaTypeOf } from "../../channels/media.ts";
import { ATTACHMENTS_MAX } from "../../storage/files.ts";
import type { Enclosure } from "../../storage/queue/messages.ts";
import { badRequest } from "./refusal.ts";

// The images and files that come in a request's body.

export interface Image {
  mediaType: string;
  base64: string;
}

export const IMAGES_MAX = 8;

const FILE = '{"name": "costs.csv", "data": "BASE64"}';

export function parseImages(value: unknown): Image[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value) || value.length > IMAGES_MAX)
    throw badRequest(`"images" must be a list of up to ${IMAGES_MAX} data URLs.`);
  return value.map((given, index) => {
    const bytes = bytesOf(given) ?? Buffer.alloc(0);
    const mediaType = mediaTypeOf(bytes);
    if (mediaType?.startsWith("image/")) return { mediaType, base64: bytes.toString("base64") };
    throw badRequest(`Image ${index + 1} is not a PNG, JPEG, GIF or WebP in base64. Send a data URL, not a link.`);
  });
}

export function parseFiles(value: unknown): Enclosure[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value) || value.length > ATTACHMENTS_MAX)
    throw badRequest(`"files" must be a list of up to ${ATTACHMENTS_MAX}, each such as ${FILE}.`);
  return value.map((given, index) => {
    const [{ name: typed, data, upload }, which] = [isRecord(given) ? given : {}, `File ${index + 1}`];
    const name = typeof typed === "string" ? fileName(typed) : "";
    if (name === "") throw badRequest(`${which} has no "name". Send such as ${FILE}.`);
    if ((data ?? undefined) === undefined && upload !== undefined) {
      if (typeof upload === "string" && /^t\d{1,16}-\w{1,64}$/.test(upload)) return { name, upload };
      throw badRequest(`${which} has an "upload" that this agent has not given. Send it unchanged.`);
    }
    const bytes = bytesOf(data);
    // Node would decode any text, and make other bytes of it in silence.
    if (bytes === undefined || !isWhole(data as string, bytes))
      throw badRequest(
        `${which} has no "data" in base64. Send its bytes so or as a data URL, and not a link or its text.`,
      );
    return { name, data: bytes.toString("base64") };
  });
}

function base64In(given: string): string {
  return given.replace(/^data:[^,]{0,300};base64,/i, "");
}

function bytesOf(given: unknown): Buffer | undefined {
  if (typeof given !== "string" || /[^\w+/=\s-]/.test(base64In(given))) return undefined;
  return Buffer.from(base64In(given), "base64");
}

/** Lines may be wrapped, the padding left off, and the alphabet that of URLs. */
function isWhole(given: string, bytes: Buffer): boolean {
  const plain = base64In(given)
    .replace(/[\r\n]/g, "")
    .trim()
    .replace(/={1,2}$/, "");
  return plain.replaceAll("+", "-").replaceAll("/", "_") === bytes.toString("base64url");
}
