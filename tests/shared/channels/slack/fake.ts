import { slack } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { hmac, pixelsOf, serveApi } from "../harness.ts";
import { problemIn, visibleText } from "../markup.ts";

export const [BOT, TEAM, CHANNEL, THREAD] = ["UBOT", "THOME", "CROOM", "1700000000.000100"];
const users = { ana: "UANA", bo: "UBOB", stranger: "UGUEST" };
const teamOf = (id) => (id === users.stranger ? "TAWAY" : TEAM);
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const platform = {
  name: "slack",
  can: [
    ...["direct", "groups", "threads", "buttons", "files", "typing", "progress", "streaming", "markupRefusal"],
    ...["redelivery", "noise", "firstContact", "edits", "history", "followUps"],
    ...["uploads", "idempotentUpload", "uploadScope"],
  ],
  start,
};

/**
 * Beyond the harness's fields: `errors` holds a method's next error, `outside` the channels that lack the bot, and
 * `statuses` each status that was set, and `posts` what others have written. `isAgent` says whether the app is declared as one.
 */
async function start() {
  const secrets = { SLACK_TOKEN: `xoxb-${crypto.randomUUID()}`, SLACK_SIGNING_SECRET: "signing-secret" };
  const fake = { users, workspace: TEAM, secrets, visible: [], previews: [], calls: [], faults: [], refusals: [] };
  Object.assign(fake, { typed: 0, now: Date.now, files: new Map(), errors: {}, outside: [], scopes: "chat:write" });
  Object.assign(fake, { left: [], statuses: [], isAgent: true, posts: [], uploads: new Map(), mayUpload: true });
  const methods = methodsOf(fake);
  fake.apiUrl = await serveApi(({ path, query, headers, body }) => {
    const method = path.slice(1);
    const isKnown = headers.authorization === `Bearer ${secrets.SLACK_TOKEN}`;
    fake.calls.push(method);
    if (method === "response") return methods.respond(body);
    if (method.startsWith("upload/")) return methods.upload(method.slice(7), body, headers);
    if (method.startsWith("files/")) {
      const bytes = isKnown && fake.files.get(method.slice(6));
      return bytes ? [200, bytes] : [200, Buffer.from("<html>Sign in</html>"), { "content-type": "text/html" }];
    }
    const error = isKnown ? fake.errors[method] : "invalid_auth";
    delete fake.errors[method];
    return error
      ? fail(error)
      : (methods[method]?.(body, query) ?? (method in methods ? undefined : fail("unknown_method")));
  });
  const own = { token: secret("SLACK_TOKEN"), signingSecret: secret("SLACK_SIGNING_SECRET"), apiUrl: fake.apiUrl };
  return Object.assign(fake, webhooksOf(fake), { channel: (options) => slack({ ...own, ...options }) });
}

const ok = (fields, headers) => [200, { ok: true, ...fields }, headers];
const fail = (error) =>
  error === "ratelimited" ? [429, { ok: false, error }, { "retry-after": "30" }] : [200, { ok: false, error }];

const buttonsIn = ({ blocks = [], attachments = [] }) =>
  [...blocks, ...attachments.flatMap((each) => each.blocks)].flatMap(({ elements = [] }) => elements);
const markdownIn = ({ blocks = [] }) => blocks.filter(({ type }) => type === "markdown");
const previewProblem = (text) =>
  problemIn.slack(text, false) ?? (/:\/\/|\w\.[a-z]{2}/.test(text) && "a link in a preview");

function problemOf(body) {
  const [markdown, buttons] = [markdownIn(body), buttonsIn(body)];
  return [
    body.unfurl_links !== false || body.unfurl_media !== false ? "a link could unfurl" : undefined,
    (body.link_names || body.parse) && "names could be linked",
    body.blocks && markdown.length !== 1 && "not one markdown block",
    body.blocks ? body.text?.length > 1000 && "a long notification" : body.mrkdwn !== false && "plain text as mrkdwn",
    problemIn.slack(body.text ?? "", true),
    markdown[0] && problemIn.slack(markdown[0].text, false),
    new Set(buttons.map((button) => button.action_id)).size < buttons.length && "an action_id is repeated",
    buttons.some(({ value, text }) => value.length > 2000 || text.text.length > 75) && "a button is too long",
  ].find(Boolean);
}

function methodsOf(fake) {
  let limitedUntilMs = 0;
  const refuse = (problem) => fail(fake.refusals.push(problem) && "invalid_arguments");
  const add = ({ channel, thread_ts: threadTs }, fields) => {
    const place = channel?.startsWith("D") ? "direct" : threadTs === THREAD ? "thread" : "group";
    const message = { ts: fake.nextTs(), channel, threadTs, place, ...fields };
    fake.visible.push(message);
    return message;
  };
  const show = (message, source) => {
    if (previewProblem(source)) return refuse(previewProblem(source));
    fake.previews.push(Object.assign(message, { source, text: visibleText.slack(source, false) }).text);
    return ok({ ts: message.ts });
  };
  const post = (body, fields) => {
    const isPlain = body.blocks === undefined;
    const text = visibleText.slack(isPlain ? body.text : markdownIn(body)[0].text, isPlain);
    const buttons = buttonsIn(body).map((button) => ({ label: button.text.text, value: button.value }));
    return ok({ ts: add(body, { text, isPlain, buttons, ...fields }).ts });
  };
  const existing = (isStreaming, change) => (body) => {
    const message = fake.visible.find(({ ts, channel }) => ts === body.ts && channel === body.channel);
    if (message === undefined) return refuse("message_not_found");
    if (Boolean(message.isStreaming) === isStreaming) return change(message, body);
    return isStreaming ? fail("message_not_in_streaming_state") : refuse("streaming_state_conflict");
  };
  const setStatus = ({ channel_id: channel, thread_ts: threadTs, status }) => {
    if (!channel || !threadTs) return refuse("a status outside a thread");
    if (!["", "active"].includes(status)) fake.typed++;
    return ok({ count: fake.statuses.push(status) });
  };
  const read = (_, query) => {
    if (fake.outside.includes(query.get("channel"))) return fail("not_in_channel");
    if (query.get("channel") !== CHANNEL && !query.get("channel").startsWith("DU")) return fail("channel_not_found");
    if (fake.lacksHistory) return fail("missing_scope");
    const own = fake.visible.map(({ threadTs, ...rest }) => ({
      ...rest,
      thread_ts: threadTs,
      user: BOT,
      bot_id: "B1",
    }));
    if (query.get("ts") === null)
      return ok({ messages: own.filter((post) => post.channel === query.get("channel") && !post.thread_ts).reverse() });
    const all = [...fake.posts, ...own]
      .filter((post) => post.channel === query.get("channel") && [post.ts, post.thread_ts].includes(query.get("ts")))
      .sort((a, b) => a.ts.localeCompare(b.ts));
    if (all.length === 0 && query.get("ts") !== THREAD) return fail("thread_not_found");
    const [from, limit] = [Number(query.get("cursor")), Number(query.get("limit"))];
    const cursor = from + limit < all.length ? String(from + limit) : "";
    return ok({ messages: all.slice(from, from + limit), response_metadata: { next_cursor: cursor } });
  };
  const unlessFaulty = (send) => {
    if (fake.now() < limitedUntilMs) return refuse("sent before Retry-After");
    const fault = fake.faults.shift();
    if (fault === "rate-limit") limitedUntilMs = fake.now() + 30_000;
    const error = { "rate-limit": "ratelimited", markup: "msg_blocks_too_long", permanent: "is_archived" }[fault];
    const answer = error ? fail(error) : send();
    return fault === "lost-reply" ? undefined : answer;
  };

  return {
    "files.getUploadURLExternal"(_, query) {
      if (!fake.mayUpload) return fail("missing_scope");
      const [id, length] = [`FUP${fake.uploads.size}`, Number(query.get("length"))];
      if (!query.get("filename") || !(length > 0)) return refuse("missing_argument");
      fake.uploads.set(id, { length });
      return ok({ file_id: id, upload_url: `${fake.uploadUrl ?? fake.apiUrl}/upload/${id}` });
    },
    upload(id, bytes, { authorization }) {
      if (authorization) fake.refusals.push("a token went with the bytes");
      if (fake.uploads.get(id)?.length !== bytes.length) return [400, Buffer.from("Bad length")];
      fake.uploads.get(id).bytes = bytes;
      return [200, Buffer.from(`OK - ${bytes.length}`)];
    },
    "files.completeUploadExternal"({ files: [{ id, title }], channel_id: channel, thread_ts, blocks = [] }) {
      const { bytes, isDone } = fake.uploads.get(id) ?? {};
      if (!bytes || isDone) return refuse("file_not_found");
      if (blocks.some(({ text }) => text.type !== "plain_text")) return refuse("a file's name could ping or unfurl");
      if (!/^[CDG][A-Z\d]+$/.test(channel)) return fail("invalid_channel");
      if (fake.outside.includes(channel)) return fail("not_in_channel");
      return unlessFaulty(() => {
        fake.uploads.get(id).isDone = true;
        const file = { name: title, bytes, isPicture: pixelsOf(bytes) !== undefined };
        add({ channel, thread_ts }, { text: "", buttons: [], blocks, file });
        return ok({ files: [{ id, title }] });
      });
    },
    "auth.test": () =>
      ok({ user: "loop", team: "Home", team_id: TEAM, bot_id: "B1" }, { "x-oauth-scopes": fake.scopes }),
    "users.info"(_, query) {
      const id = query.get("user");
      if (fake.lacksUsersRead) return fail("missing_scope");
      return ok({ user: { team_id: teamOf(id), real_name: `Dr ${id}`, deleted: fake.left.includes(id) } });
    },
    "conversations.history": read,
    "conversations.replies": read,
    "conversations.open": (body) => ok({ channel: { id: `D${body.users}` } }),
    "files.info": (_, query) => ok({ file: { url_private: `${fake.apiUrl}/files/${query.get("file")}` } }),
    "assistant.threads.setStatus": setStatus,
    "agents.sessions.setStatus"(body) {
      if (!["active", "processing", "suspended", "closed"].includes(body.status)) return refuse("no such status");
      return fake.isAgent ? setStatus(body) : fail("not_agent_app");
    },
    "chat.postMessage"(body) {
      if (problemOf(body)) return refuse(problemOf(body));
      if (fake.outside.includes(body.channel)) return fail("not_in_channel");
      if (body.blocks?.[0].block_id === "preview") return show(add(body), body.blocks[0].text);
      return unlessFaulty(() => post(body));
    },
    respond: (body) => (problemOf(body) ? refuse(problemOf(body)) : post(body, { place: "ephemeral" })),
    "chat.startStream": (body) =>
      body.thread_ts && (body.channel.startsWith("D") || (body.recipient_user_id && body.recipient_team_id))
        ? show(add(body, { isStreaming: true }), body.markdown_text)
        : refuse("a stream without a thread or a recipient"),
    "chat.appendStream": existing(true, (message, body) => show(message, message.source + body.markdown_text)),
    "chat.stopStream": existing(true, (message) => ok({ ts: Object.assign(message, { isStreaming: false }).ts })),
    "chat.update": existing(false, (message, body) => show(message, body.blocks[0].text)),
    "chat.delete": existing(false, (message) =>
      ok({ ts: fake.visible.splice(fake.visible.indexOf(message), 1)[0].ts }),
    ),
  };
}

function webhooksOf(fake) {
  let lastId = 0;
  const writtenAtMs = new Map();
  const nextTs = () => `1700000001.${String(++lastId * 10).padStart(6, "0")}`;
  const sign = (body, { "content-type": type = "application/json" } = {}, atMs = fake.now()) => {
    const seconds = String(Math.floor(atMs / 1000));
    const signature = `v0=${hmac(fake.secrets.SLACK_SIGNING_SECRET, `v0:${seconds}:${body}`)}`;
    return { headers: { "content-type": type, "x-slack-request-timestamp": seconds, "x-slack-signature": signature } };
  };
  const signed = (body, headers) => ({ body, ...sign(body, headers) });
  const form = (fields) =>
    signed(String(new URLSearchParams(fields)), { "content-type": "application/x-www-form-urlencoded" });
  const event = (fields, envelope) => {
    const common = { type: "event_callback", team_id: TEAM, authorizations: [{ user_id: BOT, is_bot: true }] };
    writtenAtMs.set(fields.ts, fake.now());
    if (fields.type === "message" && fields.ts) fake.posts.push(fields);
    return signed(JSON.stringify({ ...common, event_id: `Ev${++lastId}`, event: fields, ...envelope }));
  };
  const attach = ({ name, bytes, kind }) => {
    const id = `F${++lastId}`;
    fake.files.set(id, bytes);
    return {
      id,
      name,
      mimetype: { voice: "video/mp4", audio: "audio/mpeg", video: "video/mp4" }[kind],
      subtype: kind === "voice" ? "slack_audio" : undefined,
      url_private: `${fake.apiUrl}/files/${id}`,
    };
  };
  const message = ({ user, text, place = "direct", isAddressed, files, fields, envelope }) =>
    event(
      {
        ...{ type: "message", user: users[user], team: teamOf(users[user]), ts: nextTs() },
        ...(place === "direct" ? { channel: `D${users[user]}`, channel_type: "im" } : { channel: CHANNEL }),
        text: (place !== "direct" && isAddressed ? `<@${BOT}> ` : "") + escaped(text),
        thread_ts: place === "thread" ? THREAD : undefined,
        ...(files && { subtype: "file_share", files: files.map(attach) }),
        ...fields,
      },
      envelope,
    );
  const fromAna = (fields) => message({ user: "ana", text: "Noise", fields });

  return {
    ...{ sign, signed, form, message, nextTs },
    edit({ body }, { text, isAddressed }) {
      const { channel, ...before } = JSON.parse(body).event;
      const words = (!channel.startsWith("D") && isAddressed ? `<@${BOT}> ` : "") + escaped(text);
      const editedTs = (Number(nextTs()) + (fake.now() - writtenAtMs.get(before.ts)) / 1000).toFixed(6);
      const after = { ...before, text: words, edited: { user: before.user, ts: editedTs } };
      return event({ type: "message", subtype: "message_changed", channel, message: after, previous_message: before });
    },
    post: (text) =>
      fake.posts.push({ channel: CHANNEL, thread_ts: THREAD, ts: nextTs(), bot_id: "B2", attachments: [{ text }] }),
    slash: (text, channel = `D${users.ana}`) =>
      form({
        ...{ command: "/wakeloop", text, channel_id: channel, user_id: users.ana, team_id: TEAM },
        ...{ trigger_id: nextTs(), response_url: `${fake.apiUrl}/response` },
      }),
    press: ({ channel, ts, threadTs }, { value }, user) =>
      form({
        payload: JSON.stringify({
          type: "block_actions",
          user: { id: users[user], team_id: teamOf(users[user]) },
          container: { channel_id: channel },
          message: { ts, thread_ts: threadTs },
          actions: [{ value, action_ts: nextTs() }],
        }),
      }),
    noise: () => [
      fromAna({ user: BOT, bot_id: "B1" }),
      fromAna({ bot_id: "B2" }),
      fromAna({ user: "USLACKBOT" }),
      ...["message_changed", "message_deleted", "channel_join"].map((subtype) => fromAna({ subtype })),
      fromAna({ text: "Edited", edited: { ts: nextTs() } }),
      event({ type: "app_home_opened", user: users.ana, channel: "DUANA" }),
      form({ ssl_check: "1" }),
    ],
  };
}
