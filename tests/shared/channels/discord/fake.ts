import { generateKeyPairSync, sign as signBytes } from "node:crypto";
import { extname } from "node:path";
import { discord } from "../../../../shared/channels/index.ts";
import { secret } from "../../../../shared/index.ts";
import { MB, pixelsOf, serveApi } from "../harness.ts";
import { problemIn, visibleText } from "../markup.ts";

const [APP, GUILD] = ["900", "800"];
const CHANNELS = { group: "801", thread: "802" };
const TOKEN_MS = 15 * 60_000;
const users = { ana: "1033044521375764531", bo: "1033044521375764532", stranger: "1033044521375764533" };

/** Its typing is the loading state. Nothing is delivered twice, no markup is refused, and edits never reach HTTP. */
export const platform = {
  name: "discord",
  can: [
    "direct",
    "groups",
    "threads",
    "buttons",
    "files",
    "typing",
    "progress",
    "streaming",
    "idempotentSend",
    "firstContact",
    ...["uploads", "idempotentUpload"],
  ],
  start,
};

/** Beyond the harness's: `notes`, which only a sender sees, `thinking()`, and `lag`, the calls that beat a response. */
async function start() {
  const keys = generateKeyPairSync("ed25519");
  const publicKey = Buffer.from(keys.publicKey.export({ format: "jwk" }).x, "base64url").toString("hex");
  const secrets = { DISCORD_TOKEN: crypto.randomUUID(), DISCORD_PUBLIC_KEY: publicKey };
  const fake = {
    users,
    workspace: GUILD,
    secrets,
    now: Date.now,
    typed: 0,
    lag: 0,
    followUpsMax: Infinity,
    mayUpload: true,
  };
  Object.assign(fake, { visible: [], notes: [], previews: [], calls: [], faults: [], refusals: [], commands: [] });
  Object.assign(fake, {
    interactions: new Map(),
    files: new Map(),
    left: [],
    app: { id: APP, name: "Loop", verify_key: publicKey },
  });
  const apiUrl = await serveApi(apiOf(fake));
  const own = { token: secret("DISCORD_TOKEN"), publicKey: secret("DISCORD_PUBLIC_KEY"), apiUrl };
  return Object.assign(fake, webhooksOf(fake, keys.privateKey), {
    apiUrl,
    channel: (options) => discord({ ...own, ...options }),
    thinking: () => [...fake.interactions.values()].filter(({ isThinking }) => isThinking).length,
  });
}

const fail = (status, code, message, rest) => [status, { code, message, ...rest }];
const placeOf = (channelId) => Object.keys(CHANNELS).find((place) => CHANNELS[place] === channelId) ?? "direct";
const remove = (list, item) => list.includes(item) && list.splice(list.indexOf(item), 1);

function problemOf({ file, attachments, content, allowed_mentions: mentions, flags, components = [], nonce = "" }) {
  const isBad = ({ label, custom_id: id }) => label.length > 80 || !/^.{1,100}$/.test(id);
  return (
    (file ? attachments?.[0]?.id !== 0 && "the file is not listed" : problemIn.discord(content)) ||
    (mentions?.parse?.length !== 0 && "a mention could ping") ||
    (!(flags & 4) && "a link could unfurl") ||
    (components.some((row) => row.components.length > 5 || row.components.some(isBad)) && "a bad button") ||
    (nonce.length > 25 && "the nonce is too long")
  );
}

/** Without a title, a name is shown with only its ASCII. */
function fileIn({ file: { bytes }, attachments: [{ filename, title }] }) {
  const name = title ? title + extname(filename) : filename.replaceAll(" ", "_").replace(/[^\w.-]/g, "");
  return { name, bytes, isPicture: pixelsOf(bytes) !== undefined };
}

function apiOf(fake) {
  let limitedUntilMs = 0;
  const refuse = (problem) => fail(400, 50035, fake.refusals[fake.refusals.push(problem) - 1]);

  /** Only a preview comes with neither a file nor a list of components, and it takes no fault. */
  function write(body, channelId, via, existing) {
    if (problemOf(body)) return refuse(problemOf(body));
    if (fake.now() < limitedUntilMs) return refuse("sent before retry_after");
    if (body.file?.bytes.length > 10 * MB) return fail(413, 40005, "Request entity too large");
    if (body.file && via === "channel" && !fake.mayUpload) return fail(403, 50013, "Missing Permissions");
    const isPreview = !body.components && !body.file;
    const fault = !isPreview && fake.faults.shift();
    if (fault === "rate-limit") limitedUntilMs = fake.now() + 29_500;
    if (fault === "rate-limit") return fail(429, 0, "You are being rate limited.", { retry_after: 29.5 });
    if (fault === "permanent") return fail(403, 50013, "Missing Permissions");

    const message = existing ?? fake.visible[fake.visible.push({}) - 1];
    const buttons = (body.components?.[0]?.components ?? []).map(({ label, custom_id: value }) => ({ label, value }));
    const [text, nonce] = [visibleText.discord(body.content), body.nonce];
    Object.assign(message, { channelId, place: placeOf(channelId), text, buttons, via, nonce });
    if (body.file) message.file = fileIn(body);
    if (isPreview) fake.previews.push(text);
    return fault === "lost-reply" ? undefined : [200, { id: "1" }];
  }

  function onInteraction(method, interaction, isOriginal, body) {
    if (!interaction?.response || fake.lag-- > 0) return fail(404, 10015, "Unknown Webhook");
    if (fake.now() > interaction.atMs + TOKEN_MS) return fail(401, 50027, "Invalid Webhook Token");
    if (method === "POST" && !isOriginal) {
      if (interaction.isThinking) return refuse("a follow-up in place of the response");
      if (interaction.followUps++ >= fake.followUpsMax) return fail(400, 40094, "Too many follow-ups");
      return write(body, interaction.channelId, "follow-up");
    }
    if (interaction.response === 6) return refuse("the message that has the button was changed");
    if (method === "DELETE") {
      for (const list of [fake.visible, fake.notes]) remove(list, interaction.original);
      interaction.isThinking = false;
      return [204];
    }
    if (interaction.response === 4) return refuse("a reply that only its sender could see");
    const count = fake.visible.length;
    const answer = write(body, interaction.channelId, "original", interaction.original);
    if (fake.visible.length > count) Object.assign(interaction, { original: fake.visible.at(-1), isThinking: false });
    return answer;
  }

  const routes = {
    "POST /users/@me/channels": (body) => [200, { id: `7${body.recipient_id}` }],
    "GET /applications/@me": () => [200, fake.app],
    "PATCH /applications/@me": (body) => [200, Object.assign(fake.app, body)],
    [`GET /applications/${APP}/commands`]: () => [200, fake.commands],
    [`PUT /applications/${APP}/commands`](body) {
      const commands = body.map((command) => ({ type: 1, ...command }));
      const isBad = ({ name, description, options = [] }) =>
        !/^[a-z_-]{1,32}$/.test(name) || !/^.{1,100}$/.test(description ?? "") || options.some(isBad);
      if (commands.some((command) => command.type === 1 && isBad(command))) return refuse("a bad command");
      if (new Set(commands.map(({ type, name }) => type + name)).size < body.length) return refuse("a doubled command");
      fake.commands = commands;
      return [200, commands];
    },
  };

  return ({ method, path, headers, body: given }) => {
    const body = given.payload_json ? { ...JSON.parse(given.payload_json), file: given["files[0]"] } : given;
    fake.calls.push(`${method} ${path}`);
    if (fake.files.has(path)) return headers.authorization ? refuse("a token went to the CDN") : fake.files.get(path);
    if (!/^DiscordBot \(.+, .+\)/.test(headers["user-agent"])) return refuse("no User-Agent");
    const [, token, original] = new RegExp(`^/webhooks/${APP}/([^/]+)(/messages/@original)?$`).exec(path) ?? [];
    if (token) return onInteraction(method, fake.interactions.get(token), Boolean(original), body);
    if (headers.authorization !== `Bot ${fake.secrets.DISCORD_TOKEN}`) return fail(401, 0, "401: Unauthorized");
    const [, guild, member] = /^\/guilds\/(\d+)\/members\/(\d+)$/.exec(path) ?? [];
    if (guild && guild !== GUILD) return fail(404, 10004, "Unknown Guild");
    if (guild) return [users.stranger, ...fake.left].includes(member) ? fail(404, 10007, "Unknown Member") : [200, {}];
    const [, asked] = /^\/channels\/(\d+)$/.exec(path) ?? [];
    if (asked?.startsWith("7")) return [200, { type: 1 }];
    if (asked) return placeOf(asked) === "direct" ? fail(404, 10003, "Unknown Channel") : [200, { type: 0 }];
    const [, channelId] = /^\/channels\/(\d+)\/messages$/.exec(path) ?? [];
    if (!channelId) return routes[`${method} ${path}`]?.(body) ?? fail(404, 0, "404: Not Found");
    const same = body.enforce_nonce && fake.visible.find(({ nonce }) => nonce === body.nonce);
    return same ? [200, { id: "1" }] : write(body, channelId, "channel");
  };
}

function webhooksOf(fake, privateKey) {
  let lastId = 0;
  const sign = (body, _headers, atMs = fake.now()) => {
    const timestamp = String(Math.floor(atMs / 1000));
    const signature = signBytes(null, Buffer.from(timestamp + body), privateKey).toString("hex");
    return {
      headers: {
        "x-signature-timestamp": timestamp,
        "x-signature-ed25519": signature,
        "content-type": "application/json",
      },
    };
  };
  const interact = (type, data, name = "ana", channelId = `7${users[name]}`) => {
    const [token, user] = [`token-${crypto.randomUUID()}`, { id: users[name], username: name }];
    fake.interactions.set(token, { channelId, atMs: fake.now(), followUps: 0 });
    const who = placeOf(channelId) === "direct" ? { user } : { guild_id: GUILD, member: { user } };
    const body = JSON.stringify({
      id: String(++lastId),
      application_id: APP,
      type,
      token,
      channel_id: channelId,
      data,
      ...who,
    });
    return { body, ...sign(body) };
  };
  const attach = ({ name, bytes, kind, url }) => {
    fake.files.set(`/attachments/${lastId}`, [200, bytes]);
    const content_type = { voice: "audio/ogg", audio: "audio/mpeg", video: "video/mp4" }[kind];
    return {
      filename: name,
      size: bytes?.length,
      content_type,
      waveform: kind === "voice" ? "AAAA" : undefined,
      url: url ?? `${fake.apiUrl}/attachments/${lastId}?ex=1`,
    };
  };

  return {
    sign,
    interact,
    message({ user, text, place, files: [file] = [] }) {
      const [, name] = /^\/(stop|new|status|help|approve|deny)$/.exec(text) ?? [];
      const options = [
        { type: 3, name: "text", value: text },
        ...(file ? [{ type: 11, name: "file", value: "5" }] : []),
      ];
      const data = name ? { name } : { name: "ask", options, resolved: file && { attachments: { 5: attach(file) } } };
      return interact(2, { type: 1, ...data }, user, CHANNELS[place]);
    },
    press: ({ channelId }, { value }, user) => interact(3, { component_type: 2, custom_id: value }, user, channelId),
    async hear(body, response) {
      const interaction = fake.interactions.get(/"token":"([^"]+)"/.exec(body)?.[1]);
      if (!interaction || interaction.response || !response.ok) return;
      const { type, data } = await response.json();
      Object.assign(interaction, { response: type, isThinking: type === 5 });
      if (type === 5) fake.typed++;
      if (type !== 4) return;
      if (problemOf(data)) fake.refusals.push(problemOf(data));
      interaction.original = { text: data.content };
      (data.flags & 64 ? fake.notes : fake.visible).push(interaction.original);
    },
  };
}
