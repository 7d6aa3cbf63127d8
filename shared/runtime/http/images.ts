import { mediaTypeOf } from "../../channels/media.ts";
import { badRequest } from "./refusal.ts";

export interface Image {
  mediaType: string;
  base64: string;
}

export const IMAGES_MAX = 8;

export function parseImages(value: unknown): Image[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value) || value.length > IMAGES_MAX)
    throw badRequest(`"images" must be a list of up to ${IMAGES_MAX} data URLs.`);
  return value.map((given, index) => {
    const base64 = typeof given === "string" ? given.replace(/^data:[^,]*;base64,/i, "") : "";
    const bytes = /[^\w+/=\s-]/.test(base64) ? Buffer.alloc(0) : Buffer.from(base64, "base64");
    const mediaType = mediaTypeOf(bytes);
    if (mediaType?.startsWith("image/")) return { mediaType, base64: bytes.toString("base64") };
    throw badRequest(`Image ${index + 1} is not a PNG, JPEG, GIF or WebP in base64. Send a data URL, not a link.`);
  });
}
