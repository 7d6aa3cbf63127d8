import { mediaTypeOf } from "../channels/media.ts";
import { typeOfFile, UNKNOWN_TYPE } from "../storage/files.ts";

/** An image or a PDF is told by its bytes. Anything else goes by its name, since a CSV looks like any other text. */
export async function typeOfBytes(name: string, bytes: Buffer): Promise<string> {
  const found = mediaTypeOf(bytes);
  return found !== undefined && found !== "text/plain" ? found : ((await typeOfFile(name)) ?? found ?? UNKNOWN_TYPE);
}
