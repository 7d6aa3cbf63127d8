import { createCipheriv, createHash, randomBytes, randomUUID } from "node:crypto";
import { feishu } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { MB, pixelsOf, serveApi } from "../harness.ts";
import { problemIn, visibleText } from "../markup.ts";

export const APP_ID = "cli_test";
export const BOT = { key: "@_user_1", id: { open_id: "ou_bot" }, name: "Loop" };
export const VARIABLES = {
  appSecret: "FEISHU_APP_SECRET",
  encryptKey: "FEISHU_ENCRYPT_KEY",
  verificationToken: "FEISHU_VERIFICATION_TOKEN",
};
const HOUR_MS = 3_600_000;
const users = { ana: "ou_ana", bo: "ou_bo", stranger: "ou_stranger" };

export const platform = {
  name: "feishu",
  can: [
    ...["direct", "groups", "threads", "buttons", "files", "markupRefusal", "idempotentSend", "redelivery", "noise"],
    ...["replies", "locations", "history", "followUps", "uploads", "idempotentUpload", "uploadScope"],
  ],
  start,
};

async function start() {
  const secrets = Object.fromEntries(Object.values(VARIABLES).map((name) => [name, randomUUID()]));
  const fake = { users, workspace: "tenant", secrets, visible: [], calls: [], faults: [], refusals: [], now: Date.now };
  // `tokens` holds when each expires, and `messages` where each is. One that is missing there was recalled.
  Object.assign(fake, { tokens: new Map(), messages: new Map(), files: new Map(), left: [], mayReadDirectory: true });
  Object.assign(fake, { uploads: new Map(), mayUpload: true });
  const apiUrl = await serveApi(apiOf(fake));
  const own = Object.fromEntries(Object.entries(VARIABLES).map(([option, name]) => [option, secret(name)]));
  const channel = (options) => feishu({ ...own, appId: APP_ID, apiUrl, ...options });
  return Object.assign(fake, webhooksOf(fake), { apiUrl, channel });
}

const ok = (fields) => [200, { code: 0, msg: "success", ...fields }];
const fail = (code, msg, status = 400, headers = {}) => [status, { code, msg }, headers];

function apiOf(fake) {
  const send = senderOf(fake);
  return ({ method, path, query, headers, body }) => {
    const call = `${method} ${path.replace("/open-apis/", "")}`;
    fake.calls.push(call);
    if (call === "POST auth/v3/tenant_access_token/internal") return grant(fake, body);
    if (!(fake.tokens.get(headers.authorization?.replace("Bearer ", "")) > fake.now()))
      return fail(99991663, "Invalid access token for authorization");
    if (call === "GET bot/v3/info") return ok({ bot: { open_id: BOT.id.open_id, app_name: BOT.name } });
    if (call === "POST im/v1/images") return upload(fake, "image", body);
    if (call === "POST im/v1/files") return upload(fake, "file", body);
    if (call === "POST im/v1/messages" && query.get("receive_id_type") === "chat_id")
      return send(body, { chatId: body.receive_id });
    if (call === "GET im/v1/messages" && query.get("container_id_type") === "thread") {
      if (fake.lacksHistory) return fail(230027, "Lack of necessary permissions");
      const all = [...fake.messages].filter(([, { isThread }]) => isThread && query.get("container_id") === "omt_1");
      if (query.get("page_size") > 50) return fail(99992402, "field validation failed");
      if (query.get("sort_type") === "ByCreateTimeDesc") all.reverse();
      return ok({ data: { items: all.slice(0, query.get("page_size")).map(itemOf) } });
    }
    const [, wanted] = /^GET im\/v1\/messages\/(\w+)$/.exec(call) ?? [];
    const found = [...fake.messages].filter(([id, { upperId }]) => wanted && [id, upperId].includes(wanted));
    if (found.length > 0) return ok({ data: { items: found.map(itemOf) } });
    const [, kind, name] = /^GET contact\/v3\/users\/(ou|on)_(\w+)$/.exec(call) ?? [];
    if (name && !fake.mayReadDirectory) return fail(99991672, "Access denied. One of these scopes is required");
    if (name && query.get("user_id_type") === { ou: "open_id", on: "union_id" }[kind]) {
      const status = { is_resigned: fake.left.includes(users[name]) };
      return ok({ data: { user: { open_id: users[name], union_id: `on_${name}`, status } } });
    }

    const [, id, action] = /^\w+ im\/v1\/messages\/(\w+)\/(reply|resources)/.exec(call) ?? [];
    if (id === undefined) return fail(404, "Not found", 404);
    if (!fake.messages.has(id)) return fail(230011, "The message was withdrawn.");
    if (action === "reply") {
      const { chatId, isThread } = fake.messages.get(id);
      return send(body, { chatId, isThread: isThread || body.reply_in_thread, parentId: id });
    }
    const bytes = fake.files.get(`${id} ${path.split("/").at(-1)} ${query.get("type")}`);
    return bytes ? [200, bytes] : fail(234003, "File not in msg.");
  };
}

function upload(fake, type, { [type]: { bytes } = {}, image_type, file_type, file_name: name }) {
  if (!fake.mayUpload) return fail(99991672, "Access denied. One of the following scopes is required: [im:resource]");
  const isPicture = type === "image";
  const isWhole = isPicture ? image_type === "message" : name && /^(opus|mp4|pdf|doc|xls|ppt|stream)$/.test(file_type);
  if (!bytes || !isWhole) return fail(234001, "Invalid request param.");
  if (bytes.length === 0) return fail(234010, "File's size can't be 0.");
  if (bytes.length > (isPicture ? 10 : 30) * MB) return fail(234006, "The file size exceed the max value.");
  if (isPicture && !pixelsOf(bytes)) return fail(234011, "Can't recognize image format.");
  if (isPicture && Math.max(...pixelsOf(bytes)) > 12_000) return fail(234039, "Image resolution exceeds limit.");
  const key = `${type}_${fake.uploads.size}`;
  fake.uploads.set(key, { name, bytes, isPicture });
  return ok({ data: { [`${type}_key`]: key } });
}

function itemOf([id, { chatId, senderId = APP_ID, type = "text", content = { text: "" } }]) {
  const body = { content: JSON.stringify(content) };
  return { message_id: id, chat_id: chatId, msg_type: type, sender: { id: senderId }, body };
}

/** A token lasts two hours, and a new one is given only in its last half hour. */
function grant(fake, { app_id, app_secret }) {
  if (app_id !== APP_ID || app_secret !== fake.secrets.FEISHU_APP_SECRET) return fail(10014, "app secret invalid", 200);
  const [token, untilMs] = [...fake.tokens].find(([, until]) => until - fake.now() > HOUR_MS / 2) ?? [
    `t-${randomUUID()}`,
    fake.now() + 2 * HOUR_MS,
  ];
  fake.tokens.set(token, untilMs);
  return ok({ tenant_access_token: token, expire: Math.floor((untilMs - fake.now()) / 1000) });
}

const READERS = {
  image: ({ image_key: key }) => ({ text: "", buttons: [], key }),
  file: ({ file_key: key }) => ({ text: "", buttons: [], key }),
  text: ({ text }) => ({ text, buttons: [] }),
  post: ({ zh_cn: { content } }) => ({ text: content[0].find(({ tag }) => tag === "md").text, buttons: [] }),
  interactive: ({ body: { elements } }) => ({
    text: elements.find(({ tag }) => tag === "markdown").content,
    buttons: elements
      .filter(({ tag }) => tag === "button")
      .map(({ text, behaviors }) => ({ label: text.content, value: behaviors[0].value })),
  }),
};

function senderOf(fake) {
  const sentAtMs = new Map();
  let limitedUntilMs = 0;
  const refuse = (problem) => fail(230001, fake.refusals[fake.refusals.push(problem) - 1]);

  return (body, where) => {
    const [{ text, buttons, key }, isPlain] = [
      READERS[body.msg_type](JSON.parse(body.content)),
      body.msg_type === "text",
    ];
    const file = fake.uploads.get(key);
    const problem =
      (file ? !key.startsWith(body.msg_type) && "a key of another type" : problemIn.feishu(text, isPlain)) ||
      (Buffer.byteLength(JSON.stringify(body)) > (isPlain ? 150_000 : 30_000) && "the request is too large") ||
      (!(body.uuid?.length <= 50) && "no uuid of up to 50 characters") ||
      (!where.chatId.startsWith("oc_") && "no such chat") ||
      (fake.now() < limitedUntilMs && "sent before the limit was reset");
    if (problem) return refuse(problem);
    if (fake.now() - sentAtMs.get(body.uuid) < HOUR_MS) return ok();

    const fault = fake.faults.shift();
    if (Array.isArray(fault)) return fault;
    if (fault === "rate-limit") limitedUntilMs = fake.now() + 30_000;
    if (fault === "rate-limit") return fail(99991400, "frequency limit", 400, { "x-ogw-ratelimit-reset": "30" });
    if (fault === "markup") return fail(body.msg_type === "post" ? 230001 : 230099, "The content is invalid.");
    if (fault === "permanent") return fail(230002, "The bot is not in the group.", 200);

    const id = `om_sent${sentAtMs.set(body.uuid, fake.now()).size}`;
    const place = where.isThread ? "thread" : where.chatId === "oc_group" ? "group" : "direct";
    fake.messages.set(id, { ...where, content: { text } });
    fake.visible.push({
      id,
      ...where,
      place,
      text: visibleText.feishu(text, isPlain),
      source: text,
      isPlain,
      buttons,
      file,
    });
    return fault === "lost-reply" ? undefined : ok({ data: { message_id: id } });
  };
}

function webhooksOf(fake) {
  let lastId = 0;
  const sha256 = (text) => createHash("sha256").update(text).digest();
  const encrypt = (text, key = fake.secrets.FEISHU_ENCRYPT_KEY) => {
    const iv = randomBytes(16);
    const cipher = createCipheriv("aes-256-cbc", sha256(key), iv);
    return JSON.stringify({ encrypt: Buffer.concat([iv, cipher.update(text), cipher.final()]).toString("base64") });
  };
  const sign = (body) => {
    const [timestamp, nonce] = [String(Math.floor(fake.now() / 1000)), randomUUID()];
    const signature = sha256(timestamp + nonce + fake.secrets.FEISHU_ENCRYPT_KEY + body).toString("hex");
    return {
      headers: { "x-lark-request-timestamp": timestamp, "x-lark-request-nonce": nonce, "x-lark-signature": signature },
    };
  };
  const seal = (text) => {
    const body = encrypt(text);
    return { body, ...sign(body) };
  };
  const event = (event_type, fields, unit = "") => {
    const header = { event_id: randomUUID(), event_type, create_time: fake.now() + unit };
    return seal(JSON.stringify({ schema: "2.0", header, event: fields }));
  };
  const idsOf = (user) => ({ open_id: users[user], union_id: `on_${user}`, user_id: user });
  const tenantOf = (user) => (user === "stranger" ? "elsewhere" : fake.workspace);

  /** A file has no caption, so with words it comes in a post. */
  const contentOf = (id, text, { name, bytes, kind } = {}) => {
    if (kind === undefined) return ["text", { text }];
    fake.files.set(`${id} key ${kind === "image" ? "image" : "file"}`, bytes);
    const [file, words] = [{ file_key: "key", file_name: name }, [{ tag: "text", text }]];
    if (kind === "image")
      return text
        ? ["post", { content: [words, [{ tag: "img", image_key: "key" }]] }]
        : ["image", { image_key: "key" }];
    return text
      ? ["post", { content: [words], files: [file] }]
      : [{ voice: "audio", video: "media" }[kind] ?? "file", file];
  };

  function message({ user, text, place = "direct", isAddressed, files = [], fields, senderType = "user", ...rest }) {
    const [id, chatId] = [`om_${++lastId}`, place === "direct" ? `oc_${user}` : "oc_group"];
    const isMention = place !== "direct" && isAddressed;
    const [type, content] = rest.location
      ? ["location", { ...rest.location, name: [rest.location.name, rest.location.address].join(" ").trim() }]
      : contentOf(id, isMention ? `${BOT.key} ${text}` : text, files[0]);
    if (rest.replyTo)
      fake.messages.set(`${id}_0`, { chatId, senderId: users.stranger, content: { text: rest.replyTo } });
    fake.messages.set(id, { chatId, isThread: place === "thread", senderId: users[user], type, content });
    return event("im.message.receive_v1", {
      sender: { sender_id: idsOf(user), sender_type: senderType, tenant_key: tenantOf(user) },
      message: {
        ...{ message_id: id, chat_id: chatId, chat_type: place === "direct" ? "p2p" : "group" },
        ...{ message_type: type, content: JSON.stringify(content), mentions: isMention ? [BOT] : undefined },
        ...(place === "thread" && { thread_id: "omt_1", root_id: "om_root" }),
        parent_id: rest.replyTo && `${id}_0`,
        ...fields,
      },
    });
  }

  return {
    ...{ encrypt, sign, seal, message },
    post(text) {
      const card = { type: "interactive", content: { elements: [[{ tag: "text", text }]] } };
      fake.messages.set(`om_${++lastId}`, { chatId: "oc_group", isThread: true, senderId: "cli_other", ...card });
    },
    press: ({ id, chatId }, { value }, user) =>
      event(
        "card.action.trigger",
        {
          operator: { ...idsOf(user), tenant_key: tenantOf(user) },
          action: { tag: "button", value },
          context: { open_message_id: id, open_chat_id: chatId },
        },
        "000",
      ),
    noise: () => [
      message({ user: "ana", text: "From a bot", senderType: "bot" }),
      message({ user: "ana", text: "Ana joined", fields: { message_type: "system" } }),
      event("im.message.recalled_v1", { message_id: "om_1", chat_id: "oc_ana" }),
      event("im.chat.member.bot.added_v1", { chat_id: "oc_group", operator_id: idsOf("ana") }),
    ],
  };
}
