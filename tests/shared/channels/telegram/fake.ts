import { telegram } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { MB, pixelsOf, serveApi } from "../harness.ts";
import { problemIn, visibleText } from "../markup.ts";

export const GROUP = -1001;
const TOPIC = 7;
const BOT = { id: 99, is_bot: true, first_name: "Loop", username: "LoopBot", can_read_all_group_messages: false };
const users = { ana: "11", bo: "22", stranger: "33" };

export const platform = {
  name: "telegram",
  can: [
    "direct",
    "groups",
    "threads",
    "buttons",
    "files",
    "typing",
    "progress",
    "streaming",
    "markupRefusal",
    "redelivery",
    "noise",
    "firstContact",
    ...["edits", "replies", "locations", "contacts", "pastes", "uploads"],
  ],
  start,
};

async function start() {
  const secrets = { TELEGRAM_TOKEN: `99:${crypto.randomUUID()}`, TELEGRAM_WEBHOOK_SECRET: "hook-secret" };
  const fake = {
    users,
    workspace: String(GROUP),
    secrets,
    visible: [],
    previews: [],
    calls: [],
    faults: [],
    refusals: [],
    typed: 0,
    left: [],
  };
  Object.assign(fake, { now: Date.now, self: BOT, files: new Map(), migrated: new Map(), updates: [], webhook: {} });
  const methods = methodsOf(fake);
  const apiUrl = await serveApi(({ path, body }) => {
    const [, isFile, token, method] = /^(\/file)?\/bot([^/]*)\/(.*)$/.exec(path);
    fake.calls.push(method);
    if (token !== secrets.TELEGRAM_TOKEN) return fail(401, "Unauthorized");
    return isFile ? [200, fake.files.get(method)] : (methods[method] ?? (() => fail(404, "Not Found")))(body);
  });
  const own = { token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET"), apiUrl };
  return Object.assign(fake, webhooksOf(fake), { apiUrl, channel: (options) => telegram({ ...own, ...options }) });
}

const ok = (result) => [200, { ok: true, result }];
const fail = (code, description, parameters) => [code, { ok: false, error_code: code, description, parameters }];

function methodsOf(fake) {
  let [lastId, limitedUntilMs] = [1000, 0];
  const refuse = (problem) => fail(400, `Bad Request: ${fake.refusals[fake.refusals.push(problem) - 1]}`);
  const problemOf = ({ text, parse_mode: mode, link_preview_options: links, reply_markup: keys }) =>
    problemIn.telegram(text, mode !== "HTML") ??
    (links?.is_disabled ? undefined : "a link could unfurl") ??
    (keys?.inline_keyboard.flat().some((key) => Buffer.byteLength(key.callback_data) > 64)
      ? "BUTTON_DATA_INVALID"
      : undefined);
  const isKnown = (id) => id === GROUP || Object.values(users).includes(String(id));
  const preview = (text) => ok(Boolean(fake.previews.push(text)));

  function post(body, content) {
    const chatId = Number(body.chat_id);
    if (fake.now() < limitedUntilMs) return refuse("sent before retry_after");
    if (fake.migrated.has(chatId))
      return fail(400, "Bad Request: group chat was upgraded", { migrate_to_chat_id: fake.migrated.get(chatId) });
    const fault = body.disable_notification ? undefined : fake.faults.shift();
    if (fault === "rate-limit") limitedUntilMs = fake.now() + 30_000;
    if (fault === "rate-limit") return fail(429, "Too Many Requests: retry after 30", { retry_after: 30 });
    if (fault === "markup") return fail(400, "Bad Request: can't parse entities: Unsupported start tag");
    if (fault === "permanent") return fail(403, "Forbidden: bot was blocked by the user");

    const place = chatId > 0 ? "direct" : body.message_thread_id ? "thread" : "group";
    fake.visible.push({ id: ++lastId, chatId, place, ...content });
    if (body.disable_notification) fake.previews.push(content.text);
    return fault === "lost-reply" ? undefined : ok({ message_id: lastId });
  }

  /** Telegram makes spaces of a name's quotes and the like. */
  function upload(body, { name, bytes } = {}, isPicture) {
    if (!body.chat_id || !bytes) return refuse("there is no chat or no file in the request");
    if (bytes.length === 0) return refuse("file must be non-empty");
    if (bytes.length > (isPicture ? 10 : 50) * MB) return refuse("the file is too big");
    if (body.reply_parameters && !JSON.parse(body.reply_parameters).message_id) return refuse("bad reply_parameters");
    const file = { name: name.replace(/[<>:"/\\|?*&`']/g, " "), bytes, isPicture };
    return post(body, { text: "", buttons: [], file });
  }

  return {
    sendDocument: (body) =>
      body.disable_content_type_detection === "true"
        ? upload(body, body.document, false)
        : refuse("a document could be converted"),
    sendPhoto(body) {
      const [width, height] = pixelsOf(body.photo.bytes) ?? [];
      if (width === undefined) return fail(400, "Bad Request: IMAGE_PROCESS_FAILED");
      const isOdd = width + height > 10_000 || Math.max(width / height, height / width) > 20;
      return isOdd ? fail(400, "Bad Request: PHOTO_INVALID_DIMENSIONS") : upload(body, body.photo, true);
    },
    getMe: () => ok(fake.self),
    getChat: ({ chat_id }) => (isKnown(chat_id) ? ok({ id: chat_id }) : fail(400, "Bad Request: chat not found")),
    getChatMember: ({ chat_id, user_id }) =>
      chat_id === GROUP
        ? ok({ status: [users.stranger, ...fake.left].includes(String(user_id)) ? "left" : "member" })
        : fail(400, "Bad Request: chat not found"),
    getFile: ({ file_id }) =>
      fake.files.has(file_id) ? ok({ file_id, file_path: file_id }) : fail(400, "Bad Request: invalid file_id"),
    sendChatAction: () => ok(++fake.typed > 0),
    answerCallbackQuery: () => ok(true),
    sendMessageDraft: ({ chat_id, draft_id, text, can_stop }) => {
      if (chat_id < 0 || !draft_id) return refuse("a draft outside a private chat");
      if (text.length > 4096) return refuse("a draft is too long");
      if (/:\/\/|\w\.[a-z]{2}/.test(text)) return refuse("a link in a draft");
      fake.canStop = can_stop;
      return preview(text);
    },
    editMessageText: (body) => (problemOf(body) ? refuse(problemOf(body)) : preview(body.text)),
    deleteMessage({ message_id }) {
      const index = fake.visible.findIndex(({ id }) => id === message_id);
      return index === -1
        ? fail(400, "Bad Request: message to delete not found")
        : ok(Boolean(fake.visible.splice(index, 1)));
    },
    sendMessage(body) {
      if (problemOf(body)) return refuse(problemOf(body));
      const isPlain = body.parse_mode === undefined;
      const text = visibleText.telegram(body.text, isPlain);
      const buttons = (body.reply_markup?.inline_keyboard.flat() ?? []).map((key) => ({
        label: key.text,
        value: key.callback_data,
      }));
      return post(body, { text, isPlain, buttons });
    },
    setWebhook(body) {
      if (!/^[\w-]{1,256}$/.test(body.secret_token))
        return fail(400, "Bad Request: secret token contains unallowed characters");
      fake.webhook = body;
      return ok(true);
    },
    getWebhookInfo: () => ok({ url: fake.webhook.url ?? "", pending_update_count: 0 }),
    setMyCommands: () => ok(true),
    async getUpdates({ offset = 0 }) {
      if (fake.webhook.url) return fail(409, "Conflict: can't use getUpdates method while webhook is active");
      fake.updates = fake.updates.filter((update) => update.update_id >= offset);
      if (fake.updates.length === 0) await new Promise((resolve) => setTimeout(resolve, 50));
      return ok(fake.updates);
    },
  };
}

function webhooksOf(fake) {
  let lastId = 0;
  const sign = () => ({
    headers: {
      "x-telegram-bot-api-secret-token": fake.secrets.TELEGRAM_WEBHOOK_SECRET,
      "content-type": "application/json",
    },
  });
  const update = (fields) => ({ ...sign(), body: JSON.stringify({ update_id: ++lastId, ...fields }) });
  const from = (user) => ({ id: Number(users[user]), is_bot: false, first_name: user.toUpperCase() });
  const placed = (user, place = "direct") => ({
    message_id: lastId + 1,
    from: from(user),
    chat: place === "direct" ? { id: Number(users[user]), type: "private" } : { id: GROUP, type: "supergroup" },
    ...(place === "thread" && { message_thread_id: TOPIC, is_topic_message: true }),
  });
  const attach = ({ name, bytes, kind }) => {
    fake.files.set(`file${lastId}`, bytes);
    const file = { file_id: `file${lastId}`, file_name: kind === "voice" ? undefined : name };
    return kind === "image" ? { photo: [{ file_id: "thumbnail" }, file] } : { [kind]: file };
  };

  const spoken = (text, isMention) =>
    isMention ? { text: `@loopbot ${text}`, entities: [{ type: "mention", offset: 0, length: 8 }] } : { text };
  const cardOf = ({ location: { name: title, address, ...location } = {}, contact }) =>
    contact
      ? { contact: { first_name: contact.name, phone_number: contact.phone } }
      : location.latitude && { location, venue: title && { location, title, address } };

  return {
    sign,
    update,
    message({ user, text, place = "direct", isAddressed, files: [file] = [], fields, replyTo, ...rest }) {
      const words = spoken(text, place !== "direct" && isAddressed);
      const content = file
        ? { ...attach(file), caption: words.text || undefined, caption_entities: words.entities }
        : cardOf(rest) || words;
      const replied = replyTo && { ...placed("stranger", place), text: replyTo };
      const date = Math.floor(fake.now() / 1000);
      return update({ message: { ...placed(user, place), date, ...content, reply_to_message: replied, ...fields } });
    },
    edit({ body }, { text, isAddressed }) {
      const { entities: _, ...message } = JSON.parse(body).message;
      const words = spoken(text, message.chat.type !== "private" && isAddressed);
      return update({ edited_message: { ...message, ...words, edit_date: Math.floor(fake.now() / 1000) } });
    },
    press: ({ place }, { value }, user) =>
      update({ callback_query: { id: `q${lastId}`, from: from(user), message: placed("ana", place), data: value } }),
    noise: () => [
      update({ edited_message: { ...placed("ana"), text: "Edited", edit_date: 1 } }),
      update({ message: { ...placed("ana"), from: BOT, text: "My own" } }),
      update({ message: { ...placed("ana", "group"), new_chat_members: [BOT] } }),
      update({ message: { ...placed("ana", "group"), sender_chat: { id: GROUP }, text: "/help" } }),
      update({ message: { ...placed("ana", "group"), text: "/help@OtherBot" } }),
    ],
  };
}
