import type { CourierContext, Destination, Preview } from "../../agent/courier.ts";
import { digestOf } from "../../engine/seen.ts";
import { detailOf, placeOf } from "./address.ts";
import { callSlack, resultOf, type SlackAnswer, waitMsOf } from "./api.ts";
import { draftOf } from "./render.ts";

export const NO_UNFURL = { unfurl_links: false, unfurl_media: false };

const CHARS_MAX = 8000;
/** `chat.update` takes 50 calls a minute. */
const UPDATE_MS = 1500;

/** What the older method shows for each status. */
const WORDS = { processing: "is working…", active: "" };
const NO_AGENT = /^(not_agent_app|not_authorized|missing_scope|feature_disabled|unknown_method)$/;

/** The tokens of apps that are not declared as agents. */
const plainApps = new Set<string | undefined>();

/** A preview's handle, as JSON. */
interface Shown {
  ts?: string;
  /** What its stream holds, while it has one. */
  streamed?: { chars: number; digest: string };
}

type Result = { handle?: string; waitMs?: number };

/** An answer in a thread is streamed. Progress, and whatever a stream cannot take, is posted and then updated. */
export async function preview({ to, kind, text: whole, handle }: Preview, ctx: CourierContext): Promise<Result> {
  // Streams and updates cannot be told not to unfurl, and the renderer's output does not grow by appending.
  const text = draftOf(whole);
  const shown = JSON.parse(handle ?? "{}") as Shown;
  const place = placeOf(to.target);
  const canStream = kind === "answer" && place.thread_ts !== undefined && text.length <= CHARS_MAX;
  const streaming = canStream ? await stream(to, text, shown, ctx) : undefined;
  if (streaming !== undefined) return streaming;

  await endStream(place.channel, shown, ctx);
  const blocks = [{ type: "markdown", block_id: "preview", text: text.slice(-CHARS_MAX).toWellFormed() }];
  const answer = shown.ts
    ? await callSlack(ctx, "chat.update", { channel: place.channel, ts: shown.ts, text: "…", blocks })
    : await callSlack(ctx, "chat.postMessage", { ...place, text: "…", blocks, ...NO_UNFURL });
  const ts = shown.ts ?? answer.body.ts;
  // Until an update succeeds, the stream may still be open.
  return { handle: answer.body.ok ? JSON.stringify({ ts }) : handle, waitMs: waitMsOf(answer) ?? UPDATE_MS };
}

export async function clearPreview(to: Destination, handle: string, ctx: CourierContext): Promise<void> {
  const [{ channel }, shown] = [placeOf(to.target), JSON.parse(handle) as Shown];
  await endStream(channel, shown, ctx);
  const result = resultOf(await callSlack(ctx, "chat.delete", { channel, ts: shown.ts }));
  if (result.kind === "retry") throw new Error(result.reason);
}

/** Undefined if the text does not go on from the stream's, or Slack refuses, as it does after a few minutes. */
async function stream(
  to: Destination,
  text: string,
  { ts, streamed }: Shown,
  ctx: CourierContext,
): Promise<Result | undefined> {
  const [place, { user, team }] = [placeOf(to.target), detailOf(to)];
  let answer: SlackAnswer;
  if (ts === undefined) {
    // In a channel a stream is for someone, and nobody may have written there.
    if (!place.channel.startsWith("D") && !(user && team)) return undefined;
    const recipient = { recipient_user_id: user, recipient_team_id: team };
    answer = await callSlack(ctx, "chat.startStream", { ...place, ...recipient, markdown_text: text });
  } else {
    if (streamed === undefined || digestOf(text.slice(0, streamed.chars)) !== streamed.digest) return undefined;
    if (text.length === streamed.chars) return {};
    const more = text.slice(streamed.chars);
    answer = await callSlack(ctx, "chat.appendStream", { channel: place.channel, ts, markdown_text: more });
  }
  if (!answer.body.ok) return resultOf(answer).kind === "retry" ? { waitMs: waitMsOf(answer) } : undefined;
  const shown: Shown = { ts: ts ?? answer.body.ts, streamed: { chars: text.length, digest: digestOf(text) } };
  return { handle: JSON.stringify(shown) };
}

async function endStream(channel: string, { ts, streamed }: Shown, ctx: CourierContext): Promise<void> {
  if (streamed !== undefined) await callSlack(ctx, "chat.stopStream", { channel, ts }).catch(() => {});
}

/** Only a thread has a status, and a reply does not clear `processing`. */
export async function setStatus(to: Destination, status: keyof typeof WORDS, ctx: CourierContext): Promise<void> {
  const { channel, thread_ts } = placeOf(to.target);
  if (thread_ts === undefined) return;
  const thread = { channel_id: channel, thread_ts };
  // The app may have become an agent since, and another process may know it. So `active` is always tried.
  if (status === "active" || !plainApps.has(ctx.secrets.token)) {
    const answer = await callSlack(ctx, "agents.sessions.setStatus", { ...thread, status });
    if (answer.body.ok) plainApps.delete(ctx.secrets.token);
    if (resultOf(answer).kind !== "refused") return;
    if (NO_AGENT.test(answer.body.error ?? "")) plainApps.add(ctx.secrets.token);
  }
  await callSlack(ctx, "assistant.threads.setStatus", { ...thread, status: WORDS[status] });
}
