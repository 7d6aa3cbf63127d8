import type { Courier, CourierContext, OutgoingFile, OutgoingPart, SendResult } from "../../agent/courier.ts";
import { downloadFrom, failureByStatus } from "../api.ts";
import { EMPTY, formWith } from "../upload.ts";
import { callbackData, detailOf } from "./address.ts";
import { callGraph, type GraphAnswer, reasonOf, resultOf } from "./api.ts";
import { isTrueColour, uploadTypeOf } from "./media.ts";
import { split } from "./render.ts";

const BUTTONS_BODY_CHARS_MAX = 1024;
/** Meta names no time to wait. */
const THROTTLED_MS = 6000;
const THROTTLED = [4, 80007, 130429, 131056];
const TRANSIENT = [1, 2, 131000, 131016];
const PERMANENT = [190, 368, 131026, 131030, 131031, 131047];
const META = /(^|\.)(fbsbx\.com|facebook\.com|fbcdn\.net|whatsapp\.net)$/;

export const courier: Courier = {
  split,

  async send(part, ctx) {
    const { text, buttons } = part;
    if (buttons.length > 0 && text.length <= BUTTONS_BODY_CHARS_MAX) return post(ctx, part, withButtons(text, buttons));
    const result = await post(ctx, part, { type: "text", text: { body: text, preview_url: false } });
    // Another try would repeat the text, which says how to answer without the buttons.
    if (result.kind === "sent" && buttons.length > 0)
      await post(ctx, part, withButtons("Your answer?", buttons)).catch(() => {});
    return result;
  },

  async sendFile(file, ctx) {
    const { name, mediaType, bytes, isPicture } = file;
    if (bytes.length === 0) return EMPTY;
    const type = uploadTypeOf(file);
    if (type === undefined)
      return { kind: "refused", reason: `WhatsApp takes no ${mediaType} of ${bytes.length} bytes` };
    const form = formWith("file", { ...file, mediaType: type }, { messaging_product: "whatsapp", type });
    const answer = await callGraph<{ id: string }>(ctx, `${ctx.options.phoneNumberId}/media`, form);
    const { id } = answer.body;
    if (id === undefined) return failureOf(answer);
    const isImage = isPicture && isTrueColour(bytes);
    return post(
      ctx,
      file,
      isImage ? { type: "image", image: { id } } : { type: "document", document: { id, filename: name } },
    );
  },

  /** A person's own chat has their id and their number, though not the id that a parent business knows them by. */
  async hasAliasIn({ ids, to }, listed) {
    const own = to ? [to.target, detailOf(to).phone ?? ""] : [];
    if (!ids.some((id) => own.includes(id))) return undefined;
    if (listed.some((id) => own.includes(id))) return true;
    return listed.some((id) => id.includes(".ENT.")) ? undefined : false;
  },

  async reach({ id: given }) {
    const id = normalizeId(given);
    if (!/^(\d+|[A-Z]{2}\.[\w.]+)$/.test(id))
      throw new Error("A WhatsApp conversation is a number with its country code, or a business-scoped id");
    return { conversation: id, target: id, detail: JSON.stringify({ phone: /^\d+$/.test(id) ? id : undefined }) };
  },

  /** The address lasts five minutes, so it is asked for only now. */
  async download(id, ctx) {
    const { url = "" } = await resultOf<{ url: string }>(ctx, encodeURIComponent(id));
    return downloadFrom(url, META, ctx, { authorization: `Bearer ${ctx.secrets.token}` });
  },

  normalizeId,

  async typing(to, ctx) {
    const { messageId } = detailOf(to);
    if (messageId === undefined) return;
    await callMessages(ctx, { status: "read", message_id: messageId, typing_indicator: { type: "text" } });
  },
};

/** A business-scoped id has letters. A phone number is sent as bare digits. */
function normalizeId(id: string): string {
  return /[a-z]/i.test(id) ? id : id.replace(/\D/g, "").replace(/^00/, "");
}

function withButtons(text: string, given: OutgoingPart["buttons"]): object {
  const buttons = given.map(({ label, value }) => ({ type: "reply", reply: { id: value, title: label } }));
  return { type: "interactive", interactive: { type: "button", body: { text }, action: { buttons } } };
}

async function post(
  ctx: CourierContext,
  { to, idempotencyKey }: OutgoingPart | OutgoingFile,
  content: object,
): Promise<SendResult> {
  const { phone } = detailOf(to);
  const answer = await callMessages(ctx, {
    ...(phone ? { to: phone } : { recipient: to.target }),
    ...content,
    biz_opaque_callback_data: callbackData(to.target, idempotencyKey),
  });
  return answer.status < 300 ? { kind: "sent" } : failureOf(answer);
}

/** The status says little: a throttled send can be a 400. */
function failureOf(answer: GraphAnswer): SendResult {
  const [code, reason] = [answer.body.error?.code ?? 0, reasonOf(answer)];
  if (THROTTLED.includes(code)) return { kind: "retry", reason, afterMs: THROTTLED_MS };
  if (TRANSIENT.includes(code)) return { kind: "retry", reason };
  return PERMANENT.includes(code) ? { kind: "refused", reason } : failureByStatus(answer, reason);
}

function callMessages(ctx: CourierContext, body: object): Promise<GraphAnswer> {
  return callGraph(ctx, `${ctx.options.phoneNumberId}/messages`, { messaging_product: "whatsapp", ...body });
}
