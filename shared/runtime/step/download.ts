import type { Attachment } from "../../agent/receiver.ts";
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/ports.ts";
import { FILE_BYTES_MAX } from "../../storage/files.ts";
import { type Attached, TOO_LARGE, UNREADABLE } from "./attachments.ts";
import type { ChannelClient } from "./channel-client.ts";

const DOWNLOAD_MS = 25_000;
const NOT_FETCHED = "it could not be downloaded, so please send it again";

/** A platform's attachment, to be fetched through its courier. */
export function fromPlatform(
  logger: Logger,
  { channel, courier, call }: ChannelClient,
  attachment: Attachment,
): Attached {
  const { ref, bytes: declared = 0 } = attachment;
  return {
    ...attachment,
    async fetch() {
      if (ref === undefined || courier.download === undefined) return UNREADABLE;
      if (declared > FILE_BYTES_MAX) return TOO_LARGE;
      const download = (): Promise<Buffer | undefined> =>
        call(DOWNLOAD_MS, async (ctx) => bodyOf(await courier.download?.(ref, ctx)));
      try {
        return (await download().catch(download)) ?? TOO_LARGE;
      } catch (error) {
        logger.warn(`A ${channel.name} attachment could not be downloaded.`, { quoted: messageOf(error) });
        return NOT_FETCHED;
      }
    },
  };
}

/** Undefined once it passes the limit, whatever size was declared. */
async function bodyOf(response: Response | undefined): Promise<Buffer | undefined> {
  if (!response?.ok) throw new Error(`HTTP ${response?.status}`);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > FILE_BYTES_MAX) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
