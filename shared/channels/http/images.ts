import { badRequest } from "../refusal.ts";

export interface Image {
  mediaType: string;
  base64: string;
}

const IMAGES_MAX = 8;

/** The formats that models take, by their first bytes. A declared type is often wrong, and then gets a request refused. */
const SIGNATURES: [string, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^47494638/],
  ["image/webp", /^52494646.{8}57454250/],
];

export function parseImages(value: unknown): Image[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value) || value.length > IMAGES_MAX)
    throw badRequest(`"images" must be a list of up to ${IMAGES_MAX} data URLs.`);
  return value.map((given, index) => {
    const base64 = typeof given === "string" ? given.replace(/^data:[^,]*;base64,/i, "") : "";
    const bytes = /[^\w+/=\s-]/.test(base64) ? Buffer.alloc(0) : Buffer.from(base64, "base64");
    const [mediaType] = SIGNATURES.find(([, signature]) => signature.test(bytes.toString("hex", 0, 12))) ?? [];
    if (mediaType !== undefined) return { mediaType, base64: bytes.toString("base64") };
    throw badRequest(`Image ${index + 1} is not a PNG, JPEG, GIF or WebP in base64. Send a data URL, not a link.`);
  });
}
