import type { OutgoingFile } from "../../agent/courier.ts";
import { MB } from "../upload.ts";

// WhatsApp may accept a message and fail its file later, when no link can take its place. So its rules are applied here.

/** Every type that can be uploaded, with the most bytes that it may have. */
const TYPES: [RegExp, number][] = [
  [/^image\/(png|jpeg)$/, 5 * MB],
  [/^(audio\/(aac|amr|mp4|mpeg|ogg)|video\/(mp4|3gpp))$/, 16 * MB],
  [/^(text\/plain|application\/(pdf|msword|vnd\.ms-(excel|powerpoint)))$/, 100 * MB],
  [/^application\/vnd\.openxmlformats-officedocument\.\w+\.(document|sheet|presentation)$/, 100 * MB],
];
const TEXT = /^text\/|[/+](json|xml|yaml)$/;
const PNG = { signature: 0x89, depthAt: 24, colourAt: 25, rgb: 2, rgba: 6 };
const JPEG_FRAMES = [0xc0, 0xc1, 0xc2];

/** Undefined for a file that WhatsApp does not take. It knows no CSV, so any text is plain text, under its own name. */
export function uploadTypeOf({ mediaType, bytes }: OutgoingFile): string | undefined {
  const bare = mediaType.replace(/;.*/s, "").trim().toLowerCase();
  const type = TEXT.test(bare) ? "text/plain" : bare;
  return TYPES.some(([types, bytesMax]) => types.test(type) && bytes.length <= bytesMax) ? type : undefined;
}

/** Whether a PNG or JPEG is in 8-bit RGB or RGBA, as an image message must be. */
export function isTrueColour(bytes: Uint8Array): boolean {
  const byte = (at: number): number => bytes[at] ?? 0;
  if (byte(0) === PNG.signature) return byte(PNG.depthAt) === 8 && [PNG.rgb, PNG.rgba].includes(byte(PNG.colourAt));
  // Each segment of a JPEG is a marker and a length. That of the frame goes on with depth, height, width and channels.
  for (let at = 2; byte(at) === 0xff; at += 2 + byte(at + 2) * 256 + byte(at + 3))
    if (JPEG_FRAMES.includes(byte(at + 1))) return byte(at + 4) === 8 && byte(at + 9) === 3;
  return false;
}
