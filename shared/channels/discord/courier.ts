import { createHash } from "node:crypto";
import { parse } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Courier, CourierContext, Destination, OutgoingPart, SendResult } from "../../agent/courier.ts";
import type { Multipart } from "../../base/multipart.ts";
import { downloadFrom, failureByStatus, ifAvailable, secondsAsMs } from "../api.ts";
import { seal, unseal } from "../seal.ts";
import { EMPTY, formWith } from "../upload.ts";
import { channelOf, detailOf, targetOf } from "./address.ts";
import { callDiscord, type DiscordAnswer, reasonOf } from "./api.ts";
import { split } from "./render.ts";

/** Of its 15 minutes, which began before it reached us. */
const TOKEN_MS = 15 * 60_000 - 15_000;
/** Discord takes our response within 3 s or never, and until then knows nothing of the token. */
const EARLY_MS = 5000;
const EARLY_PAUSES_MS = [200, 600, 1200];
/** Unknown webhook, unknown interaction. */
const UNKNOWN = [10015, 10062];
/** Those, a bad token, too many follow-ups, and a response that someone has deleted. */
const USE_CHANNEL = [...UNKNOWN, 50027, 40094, 10008];
/** Unknown channel, missing access. */
const OUT_OF_REACH = [10003, 50001];
/** Those, a DM that is closed to the bot, and a missing permission. */
const USE_FOLLOW_UP = [...OUT_OF_REACH, 50007, 50013];
/** Unknown member, unknown user. */
const NO_MEMBER = [10007, 10013];
const DM = 1;
const NONCE_CHARS_MAX = 25;
const CDN = /^(cdn\.discordapp\.com|media\.discordapp\.net)$/;

const ORIGINAL = "/messages/@original";
/** An edit remembers neither. The flag suppresses embeds. */
const QUIET = { allowed_mentions: { parse: [] }, flags: 4 };

export const courier: Courier = {
  split,

  async send({ to, text, buttons, idempotencyKey }, ctx) {
    const message = { content: text, components: rowsOf(buttons), ...QUIET };
    const answer = await (isOriginalFree(to)
      ? callInteraction(ctx, to, "PATCH", ORIGINAL, message)
      : callInteraction(ctx, to, "POST", "", message));
    return (
      outcomeOf(answer, to, ctx) ?? resultOf(await postInChannel(ctx, to, { ...message, ...once(idempotencyKey) }))
    );
  },

  /** A follow-up comes last, as the one way to send that a repeat would double. */
  async sendFile(file, ctx) {
    const { to, name, bytes, idempotencyKey } = file;
    if (bytes.length === 0) return EMPTY;
    // Discord keeps only ASCII in a file's name, and shows its title. An edit drops the files that it does not list.
    const message = { content: "", attachments: [{ id: 0, filename: name, title: parse(name).name }], ...QUIET };
    const form = (more?: object): Multipart => formWith("files[0]", file, { payload_json: { ...message, ...more } });
    const edited = isOriginalFree(to) && outcomeOf(await callInteraction(ctx, to, "PATCH", ORIGINAL, form()), to, ctx);
    if (edited) return edited;

    const posted = await postInChannel(ctx, to, form(once(idempotencyKey)));
    if (!USE_FOLLOW_UP.includes(posted.body.code ?? 0)) return resultOf(posted);
    return outcomeOf(await callInteraction(ctx, to, "POST", "", form()), to, ctx) ?? resultOf(posted);
  },

  async resolve(message, { secrets }) {
    const detail = detailOf(message);
    return { ...message, detail: JSON.stringify({ ...detail, token: seal(detail.token, secrets.token ?? "") }) };
  },

  hasAliasIn: async () => false,

  async isMember({ ids: [id] }, workspace, ctx) {
    const answer = await callDiscord(ctx, "GET", `/guilds/${workspace}/members/${id}`);
    if (answer.status !== 200 && !NO_MEMBER.includes(answer.body.code ?? 0)) throw new Error(reasonOf(answer));
    return answer.status === 200;
  },

  async reach({ kind, id }, ctx) {
    if (!/^\d+$/.test(id)) throw new Error("A Discord id is digits only");
    if (kind === "conversation") {
      const found = await ifAvailable(ctx, (brief) => callDiscord<{ type: number }>(brief, "GET", `/channels/${id}`));
      if (found && OUT_OF_REACH.includes(found.body.code ?? 0)) throw new Error(reasonOf(found));
      return { conversation: id, target: targetOf(id, ""), isGroup: found?.body.type !== DM };
    }
    const answer = await callDiscord<{ id: string }>(ctx, "POST", "/users/@me/channels", { recipient_id: id });
    if (answer.body.id === undefined) throw new Error(reasonOf(answer));
    return { conversation: answer.body.id, target: targetOf(answer.body.id, "") };
  },

  download: (url, ctx) => downloadFrom(url, CDN, ctx),

  async acknowledge(message, isIgnored, ctx) {
    if (isIgnored && detailOf(message).original !== "pressed") await callInteraction(ctx, message, "DELETE", ORIGINAL);
  },

  /** It stands where the reply's first part will, so there is nothing to clear. */
  async preview({ to, text }, ctx) {
    const content = split(text).at(-1)?.markup;
    if (content === undefined || !isOriginalFree(to)) return {};
    const answer = await callInteraction(ctx, to, "PATCH", ORIGINAL, { content, ...QUIET });
    if (answer === undefined || answer.status < 300) return {};
    // Refusals count towards a ban of our address.
    return { waitMs: secondsAsMs(answer.body.retry_after) ?? TOKEN_MS };
  },
};

function isOriginalFree(to: Destination): boolean {
  return to.isFirst && detailOf(to).original === "thinking";
}

function isEarly({ body }: DiscordAnswer, to: Pick<Destination, "detail">, { nowMs }: CourierContext): boolean {
  return UNKNOWN.includes(body.code ?? 0) && nowMs < detailOf(to).atMs + EARLY_MS;
}

/** Undefined once the token is of no use. It waits a little for Discord, since no timer repeats a removal or a word to a stranger. */
async function callInteraction(
  ctx: CourierContext,
  to: Pick<Destination, "detail">,
  method: string,
  suffix: string,
  body?: object,
): Promise<DiscordAnswer | undefined> {
  const { appId, token: sealed, atMs } = detailOf(to);
  const token = ctx.nowMs < atMs + TOKEN_MS ? unseal(sealed, ctx.secrets.token ?? "") : undefined;
  if (token === undefined) return undefined;
  const call = (): Promise<DiscordAnswer> =>
    callDiscord(ctx, method, `/webhooks/${appId}/${encodeURIComponent(token)}${suffix}`, body);
  for (const pauseMs of EARLY_PAUSES_MS) {
    const answer = await call();
    if (!isEarly(answer, to, ctx)) return answer;
    await setTimeout(pauseMs, undefined, { signal: ctx.signal });
  }
  return call();
}

/** Undefined where the interaction is of no use for this message. */
function outcomeOf(answer: DiscordAnswer | undefined, to: Destination, ctx: CourierContext): SendResult | undefined {
  if (answer === undefined) return undefined;
  if (isEarly(answer, to, ctx)) return { kind: "retry", reason: reasonOf(answer) };
  return answer.status === 404 || USE_CHANNEL.includes(answer.body.code ?? 0) ? undefined : resultOf(answer);
}

function postInChannel(ctx: CourierContext, to: Destination, body: object): Promise<DiscordAnswer> {
  return callDiscord(ctx, "POST", `/channels/${channelOf(to.target)}/messages`, body);
}

function once(idempotencyKey: string): object {
  const nonce = createHash("sha256").update(idempotencyKey).digest("base64url").slice(0, NONCE_CHARS_MAX);
  return { nonce, enforce_nonce: true };
}

function rowsOf(buttons: OutgoingPart["buttons"]): object[] {
  const components = buttons.map(({ label, value }, index) => ({
    type: 2,
    style: index === 0 ? 1 : 2,
    label,
    custom_id: value,
  }));
  return components.length === 0 ? [] : [{ type: 1, components }];
}

function resultOf(answer: DiscordAnswer): SendResult {
  if (answer.status < 300) return { kind: "sent" };
  const [reason, afterMs] = [reasonOf(answer), secondsAsMs(answer.body.retry_after)];
  return afterMs === undefined ? failureByStatus(answer, reason) : { kind: "retry", reason, afterMs };
}
