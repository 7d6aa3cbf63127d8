import type { SectionBlock } from "@slack/types";
import type { CourierContext, OutgoingFile, SendResult } from "../../agent/courier.ts";
import { failureByStatus, ifAvailable, uploading } from "../api.ts";
import { EMPTY, forFile } from "../upload.ts";
import { placeOf } from "./address.ts";
import { callSlack, isSlacks, resultOf } from "./api.ts";
import type { Body } from "./content.ts";
import { repliesTo } from "./thread.ts";

/** Longer than a reply is tried for. */
const REPEAT_MS_MAX = 24 * 60 * 60_000;

/** Slack takes no key against a repeat, so the file's message carries ours as a block's id, and is looked for first. */
export async function sendFile(file: OutgoingFile, ctx: CourierContext): Promise<SendResult> {
  const { to, name, bytes, idempotencyKey } = file;
  if (bytes.length === 0) return EMPTY;
  const mark = `file_${idempotencyKey}`;
  const latest = await ifAvailable(ctx, (brief) => latestIn(to.target, brief));
  if (latest?.some(({ blocks }) => blocks?.some(({ block_id: id }) => id === mark))) return { kind: "sent" };

  const query = new URLSearchParams({ filename: name, length: String(bytes.length) });
  const ticket = await callSlack<{ upload_url: string; file_id: string }>(ctx, `files.getUploadURLExternal?${query}`);
  const { ok, upload_url: url = "", file_id: id } = ticket.body;
  if (!ok) return forFile(resultOf(ticket));
  if (!isSlacks(url, ctx)) return { kind: "refused", reason: "The address for the upload is not one of Slack's" };

  // The address is its own credential.
  const { status, headers, body } = await fetch(url, {
    method: "POST",
    ...uploading("application/octet-stream", [bytes]),
    redirect: "manual",
    signal: ctx.signal,
  });
  await body?.cancel();
  if (status !== 200) return failureByStatus({ status, headers, body: {} }, `Slack answered ${status} to the upload`);

  const { channel, thread_ts } = placeOf(to.target);
  const label: SectionBlock = {
    type: "section",
    block_id: mark,
    text: { type: "plain_text", text: name, emoji: false },
  };
  const share = { files: [{ id, title: name }], channel_id: channel, thread_ts, blocks: [label] };
  return forFile(resultOf(await callSlack(ctx, "files.completeUploadExternal", share)));
}

async function latestIn(target: string, ctx: CourierContext): Promise<Body[] | undefined> {
  const { channel, thread_ts: ts } = placeOf(target);
  const oldest = String(Math.floor((ctx.nowMs - REPEAT_MS_MAX) / 1000));
  if (ts !== undefined) return repliesTo({ channel, ts, oldest, limit: "200" }, ctx);
  const query = new URLSearchParams({ channel, limit: "100" });
  return (await callSlack<{ messages: Body[] }>(ctx, `conversations.history?${query}`)).body.messages;
}
