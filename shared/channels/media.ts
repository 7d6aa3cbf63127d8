/** The formats that we can read, by their first bytes. A declared type is often wrong, and then gets a request refused. */
const SIGNATURES: [string, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
  ["application/pdf", /^(efbbbf)?(0d|0a|20)*255044462d/],
  ["text/plain", /^(fffe(?!0000)|feff)/],
];

/** Undefined for whatever is not an image, a PDF or text. */
export function mediaTypeOf(bytes: Buffer): string | undefined {
  const [known] = SIGNATURES.find(([, signature]) => signature.test(bytes.toString("hex", 0, 12))) ?? [];
  const isBinary = bytes.subarray(0, 8192).some((byte) => byte < 7 || (byte > 13 && byte < 26));
  return known ?? (isBinary ? undefined : "text/plain");
}

/** A container does not say in its first bytes whether it holds pictures too, so WebM and MP4 may be video. */
const AUDIO_SIGNATURES: [string, RegExp][] = [
  ["audio/ogg", /^4f67675300/],
  ["audio/wav", /^52494646.{8}57415645/],
  ["audio/webm", /^1a45dfa3/],
  ["audio/flac", /^664c6143[08]0/],
  ["audio/amr", /^2321414d52(2d5742)?0a/],
  // The brands M4A, M4B, mp41, mp42, iso2 to isom, and dash. A HEIC photo is in the same container.
  ["audio/mp4", /^.{8}66747970(4d344[12]|6d7034|69736f|64617368)/],
  ["audio/aac", /^fff[0189]/],
  // A tag, or a frame of layer III.
  ["audio/mpeg", /^(4944330[234]|ff(f[23ab]|e[23]))/],
];

/** Undefined for whatever is not Ogg, WAV, WebM, FLAC, AMR, M4A, AAC or MP3. */
export function audioTypeOf(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("hex");
  return AUDIO_SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
