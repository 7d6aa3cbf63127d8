import type { Destination, SendResult } from "../../agent/courier.ts";
import { messageOf } from "../../base/errors.ts";
import { UPLOAD_MS } from "../../engine/deliver.ts";
import type { EffectOf, PartResult } from "../../engine/effects.ts";
import type { StoredFile } from "../../engine/stored-file.ts";
import { LINK_HOURS, linkerFor, markdownLink } from "../../storage/file-links.ts";
import { getFile } from "../../storage/files.ts";
import { isUnreadable } from "../../storage/format.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { type ChannelClient, partsOf, sendPart } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";

/** The replies behind a file wait for it, so after this many failures its link goes in its place. */
const UPLOAD_TRIES = 4;

/** Sends the next part of a reply that has files. Each is a part of its own, after the text. It does not throw. */
export async function sendWithFiles(
  { ports }: StepDeps,
  ref: SessionRef,
  client: ChannelClient,
  { reply, to }: EffectOf<"sendReply">,
): Promise<PartResult> {
  const { id, partsSent, failures, files = [] } = reply;
  try {
    const index = partsSent - (reply.text === "" ? 0 : partsOf(client.courier, reply).length);
    const file = files[index];
    const sent = (result: SendResult): PartResult =>
      result.kind === "sent" ? { kind: "sent", isLast: index >= files.length - 1 } : result;
    if (file === undefined) return sent(index < 0 ? await sendPart(client, to, reply, partsSent) : { kind: "sent" });

    if (client.courier.sendFile !== undefined && failures < UPLOAD_TRIES) {
      const result = await upload(client, to, file, await getFile(ports.blobs, file), `${id}_${partsSent}`);
      if (result.kind === "sent" || result.kind === "retry") return sent(result);
      ports.warn(`A file goes as a link, since ${client.channel.name} did not take it:`, { quoted: result.reason });
    }
    const url = (await linkerFor(ports, ref, ports.url ?? "", LINK_HOURS.chat))(file) ?? "";
    const text = `${markdownLink(file.name, url)} (This link works for ${LINK_HOURS.chat / 24} days.)`;
    return sent(await sendPart(client, to, { id: `${id}_${partsSent}`, text }, 0));
  } catch (error) {
    return { kind: isUnreadable(error) ? "refused" : "retry", reason: messageOf(error) };
  }
}

async function upload(
  { courier, call, clean }: ChannelClient,
  to: Destination,
  { name, type: mediaType, isPicture }: StoredFile,
  bytes: Uint8Array,
  idempotencyKey: string,
): Promise<SendResult> {
  const file = { to, name, mediaType, bytes, isPicture: isPicture === true, idempotencyKey };
  const result = (await call(UPLOAD_MS, async (ctx) => courier.sendFile?.(file, ctx))) as SendResult;
  return result.kind === "sent" ? result : { ...result, reason: clean(result.reason) };
}
