import { whatsapp } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { hmac, MB, serveApi } from "../harness.ts";
import { problemIn, visibleText } from "../markup.ts";

export const [NUMBER, ACCOUNT, APP] = ["1001", "2002", "3003"];
const DAY_MS = 86_400_000;
const users = { ana: "US.11", bo: "US.22", stranger: "US.33" };
/** Bo goes by a username. */
const phones = { ana: "15550001111", stranger: "15550003333" };

/** It has no groups, no edits to preview with, no refusal of markup and no key against a doubled send. */
export const platform = {
  name: "whatsapp",
  can: ["direct", "buttons", "files", "typing", "redelivery", "noise", "edits", "locations", "contacts", "uploads"],
  start,
};

/** A fault may also be `[status, code]`. */
async function start() {
  const secrets = {
    WHATSAPP_TOKEN: crypto.randomUUID(),
    WHATSAPP_APP_SECRET: crypto.randomUUID(),
    WHATSAPP_VERIFY_TOKEN: "verify-me",
  };
  const fake = { users, secrets, now: Date.now, typed: 0, fields: ["messages", "user_id_update"] };
  Object.assign(fake, { visible: [], previews: [], calls: [], faults: [], refusals: [] });
  Object.assign(fake, { files: new Map(), lastHeardMs: new Map(), messageIds: new Set(), uploads: new Map() });
  const apiUrl = await serveApi(apiOf(fake));
  const own = {
    ...{ phoneNumberId: NUMBER, apiUrl, token: secret("WHATSAPP_TOKEN") },
    ...{ appSecret: secret("WHATSAPP_APP_SECRET"), verifyToken: secret("WHATSAPP_VERIFY_TOKEN") },
  };
  return Object.assign(fake, webhooksOf(fake), {
    apiUrl,
    filesUrl: apiUrl,
    channel: (options) => whatsapp({ ...own, ...options }),
  });
}

const fail = (status, code, message) => [status, { error: { code, message, type: "OAuthException" } }];

const OFFICE = ["wordprocessingml.document", "spreadsheetml.sheet", "presentationml.presentation"];
/** What can be uploaded, by the megabytes that it may have. */
const UPLOADS = {
  5: ["image/jpeg", "image/png"],
  16: ["audio/aac", "audio/mp4", "audio/mpeg", "audio/amr", "audio/ogg", "video/mp4", "video/3gpp"],
  100: [
    ...["text/plain", "application/pdf", "application/msword", "application/vnd.ms-excel"],
    "application/vnd.ms-powerpoint",
    ...OFFICE.map((kind) => `application/vnd.openxmlformats-officedocument.${kind}`),
  ],
};

function problemOf({ to, recipient, text, interactive, biz_opaque_callback_data: data = "" }, file) {
  const buttons = interactive?.action.buttons ?? [];
  return (
    (!file && problemIn.whatsapp(text?.body ?? interactive?.body.text ?? "")) ||
    (file?.isPicture &&
      file.type === "image/png" &&
      !/^080[26]$/.test(file.bytes.toString("hex", 24, 26)) &&
      "an image that is not 8-bit RGB or RGBA would fail later") ||
    (!(to ? /^\d+$/.test(to) : /^[A-Z]{2}\./.test(recipient)) && "a phone goes in to, and an id in recipient") ||
    (text?.preview_url && "a link could unfurl") ||
    (interactive?.body.text.length > 1024 && "too long for buttons") ||
    ((buttons.length > 3 || buttons.some(({ reply }) => reply.title.length > 20 || reply.id.length > 256)) &&
      "a bad button") ||
    (data.length > 512 && "the callback data is too long")
  );
}

function apiOf(fake) {
  let limitedUntilMs = 0;
  const refuse = (problem) => fail(400, 100, fake.refusals[fake.refusals.push(problem) - 1]);

  function send(body) {
    if (body.messaging_product !== "whatsapp") return refuse("no messaging_product");
    if (body.status === "read") {
      if (!fake.messageIds.has(body.message_id)) return refuse("no such message");
      if (body.typing_indicator?.type === "text") fake.typed++;
      return [200, { success: true }];
    }
    const media = body[body.type];
    const uploaded = fake.uploads.get(media?.id);
    const file = uploaded && { ...uploaded, name: media.filename, isPicture: body.type === "image" };
    if (problemOf(body, file)) return refuse(problemOf(body, file));
    const fault = fake.now() < limitedUntilMs ? [400, 131056] : fake.faults.shift();
    if (fault === "rate-limit") limitedUntilMs = fake.now() + 30_000;
    if (fault === "rate-limit") return fail(429, 130429, "Rate limit hit");
    if (fault === "permanent") return fail(400, 131030, "Recipient phone number not in allowed list");
    if (Array.isArray(fault)) return fail(...fault, "Something went wrong");
    const to = body.to ?? body.recipient;
    if (!(fake.now() < fake.lastHeardMs.get(to) + DAY_MS)) return fail(400, 131047, "Re-engagement message");

    const id = `wamid.out${fake.visible.length}`;
    const text = visibleText.whatsapp(body.text?.body ?? body.interactive?.body.text ?? "");
    const buttons = (body.interactive?.action.buttons ?? []).map(({ reply }) => ({
      label: reply.title,
      value: reply.id,
    }));
    fake.visible.push({ id, to, place: "direct", text, buttons, file, data: body.biz_opaque_callback_data });
    return fault === "lost-reply" ? undefined : [200, { messages: [{ id }] }];
  }

  const routes = {
    [`POST /${NUMBER}/messages`]: send,
    [`POST /${NUMBER}/media`]({ messaging_product: product, type, file }) {
      if (product !== "whatsapp" || !file?.bytes.length || type !== file.type) return refuse("a field is missing");
      const megabytes = Object.keys(UPLOADS).find((most) => UPLOADS[most].includes(file.type));
      if (!megabytes) return refuse(`Param file must be a file with one of the following types. Received ${file.type}`);
      if (file.bytes.length > megabytes * MB) return refuse("File Too Large");
      const id = String(7000 + fake.uploads.size);
      fake.uploads.set(id, file);
      return [200, { id }];
    },
    [`GET /${NUMBER}`]: () => [200, { display_phone_number: "+1 555 000 9999", verified_name: "Loop" }],
    "GET /app": () => [200, { id: APP }],
    [`GET /${APP}/subscriptions`]: () => [200, { data: [] }],
    [`POST /${APP}/subscriptions`](body) {
      if (body.fields.split(",").some((field) => !fake.fields.includes(field))) return fail(400, 100, "No such field");
      fake.subscription = body;
      return [200, { success: true }];
    },
    [`POST /${ACCOUNT}/subscribed_apps`]() {
      fake.isSubscribed = true;
      return [200, { success: true }];
    },
  };

  return ({ method, path, headers, body }) => {
    fake.calls.push(`${method} ${path}`);
    const { WHATSAPP_TOKEN: token, WHATSAPP_APP_SECRET: appSecret } = fake.secrets;
    if (headers.authorization !== `Bearer ${path.endsWith("/subscriptions") ? `${APP}|${appSecret}` : token}`)
      return fail(401, 190, "Invalid OAuth access token");
    const [, isBytes, id] = /^(\/attachments)?\/(.*)$/.exec(path);
    if (fake.files.has(id))
      return [200, isBytes ? fake.files.get(id) : { id, url: `${fake.filesUrl}/attachments/${id}` }];
    return (routes[`${method} ${path}`] ?? (() => fail(400, 100, "Unsupported request")))(body);
  };
}

function webhooksOf(fake) {
  const sign = (body) => ({
    headers: {
      "x-hub-signature-256": `sha256=${hmac(fake.secrets.WHATSAPP_APP_SECRET, body)}`,
      "content-type": "application/json",
    },
  });
  const change = (value, field = "messages", number = NUMBER) => ({
    field,
    value: { metadata: { phone_number_id: number }, ...value },
  });
  const webhook = (...entries) => {
    const body = JSON.stringify({
      object: "whatsapp_business_account",
      entry: entries.map((changes) => ({ id: ACCOUNT, changes })),
    });
    return { body, ...sign(body) };
  };
  const from = (user, content) => {
    const message = {
      id: `wamid.in${fake.messageIds.size}`,
      from: phones[user],
      from_user_id: users[user],
      ...content,
    };
    fake.messageIds.add(message.id);
    for (const id of [message.from, message.from_user_id]) fake.lastHeardMs.set(id, fake.now());
    return message;
  };
  const contacts = Object.keys(users).map((user) => ({
    profile: { name: user },
    wa_id: phones[user],
    user_id: users[user],
  }));
  const one = (user, content, ...where) => webhook([change({ contacts, messages: [from(user, content)] }, ...where)]);
  const words = (body) => ({ type: "text", text: { body } });
  const attach = ({ name, bytes, kind }, caption) => {
    const [id, type] = [String(9000 + fake.files.size), kind === "voice" ? "audio" : kind];
    fake.files.set(id, bytes);
    const [filename, voice] = [kind === "document" ? name : undefined, type === "audio" ? kind === "voice" : undefined];
    return { type, [type]: { id, caption: caption || undefined, filename, voice } };
  };
  const status = ({ id, to, data }, fields) =>
    webhook([change({ statuses: [{ id, recipient_id: to, biz_opaque_callback_data: data, ...fields }] })]);

  return {
    ...{ sign, webhook, change, from, words, status },
    message({ user, text, files: [file] = [], fields, location, contact }) {
      const cards = contact && [{ name: { formatted_name: contact.name }, phones: [{ phone: contact.phone }] }];
      const card = location ? { type: "location", location } : cards && { type: "contacts", contacts: cards };
      return one(user, { ...(file ? attach(file, text) : (card ?? words(text))), ...fields });
    },
    edit({ body }, { text }) {
      const [{ id, from_user_id: userId }] = JSON.parse(body).entry[0].changes[0].value.messages;
      const user = Object.keys(users).find((name) => users[name] === userId);
      return one(user, { type: "edit", edit: { original_message_id: id, message: words(text) } });
    },
    press: (_message, { label, value }, user) =>
      one(user, {
        type: "interactive",
        interactive: { type: "button_reply", button_reply: { id: value, title: label } },
      }),
    noise: () => [
      one("ana", { type: "reaction", reaction: { emoji: "👍" } }),
      one("ana", { type: "edit", edit: { message: words("Edited") } }),
      one("ana", { type: "unsupported", unsupported: { type: "edit" } }),
      one("ana", { type: "system", system: { type: "customer_identity_changed" } }),
      one("ana", { ...words("In a group"), group_id: "g" }),
      one("ana", words("Long ago"), "history"),
      one("ana", words("For another number"), "messages", "1002"),
      status({ id: "wamid.out", to: phones.ana }, { status: "read" }),
    ],
  };
}
