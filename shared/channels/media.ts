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
