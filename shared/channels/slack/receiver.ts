import type { IncomingMessage, Receiver } from "../../agent/receiver.ts";
import { isFresh, isSigned, jsonIn, stringIn } from "../verify.ts";
import { conversationOf, type Detail } from "./address.ts";
import { type Body, contentOf, decode } from "./content.ts";

interface Envelope {
  type: string;
  challenge?: string;
  team_id?: string;
  is_ext_shared_channel?: boolean;
  authorizations?: { user_id: string; is_bot: boolean }[];
  event?: Post;
}

/** What `message` and `app_mention` have in common. */
interface Post extends Body {
  type: string;
  subtype?: string;
  bot_id?: string;
  edited?: { ts?: string };
  team?: string;
  user_team?: string;
  channel: string;
  ts: string;
  thread_ts?: string;
  parent_user_id?: string;
  /** Of `message_changed`. */
  message?: Post;
  previous_message?: Body;
}

interface Interaction {
  type: string;
  user: { id: string; team_id?: string };
  container: { channel_id?: string; thread_ts?: string };
  message?: { ts: string; thread_ts?: string };
  actions: { value?: string; action_ts: string }[];
  response_url?: string;
}

const SPOKEN = [undefined, "file_share", "thread_broadcast"];
const COMMAND = /^(stop|new|status|help|(approve|deny)(\s+\d+)?)$/i;
const MENTION = /<(?:@|!(?=here|channel|everyone|subteam))([^<>|]+)/g;

export const receiver: Receiver = {
  receive({ headers, body }, { secrets, nowMs }) {
    const [signature, seconds] = [headers.get("x-slack-signature"), headers.get("x-slack-request-timestamp")];
    if (!isFresh(seconds, nowMs) || !isSigned(signature, "v0=", secrets.signingSecret, `v0:${seconds}:`, body))
      return "unauthorized";

    if (headers.get("content-type")?.includes("x-www-form-urlencoded"))
      return { incoming: formIn(Object.fromEntries(new URLSearchParams(new TextDecoder().decode(body)))) };
    const envelope = jsonIn<Envelope>(body);
    if (envelope.type === "url_verification")
      return { incoming: [], response: Response.json({ challenge: envelope.challenge }) };
    if (envelope.type === "app_rate_limited") throw new Error("Slack is dropping events, as the app gets too many");
    if (envelope.event === undefined) throw new Error("it has no event");
    return { incoming: postIn(envelope, currentIn(envelope.event)) };
  },
};

/** A post also changes when a link gets its preview, or its thread a reply. That is left as a subtype that nobody speaks. */
function currentIn(event: Post): Post {
  const { subtype, channel, message, previous_message: previous } = event;
  const isEdit = subtype === "message_changed" && message?.edited && message.text !== previous?.text;
  return isEdit ? { ...message, type: "message", channel, previous_message: previous } : event;
}

/** A mention arrives twice, as two types of event, so nothing in the result may come from what differs. */
function postIn(envelope: Envelope, post: Post): IncomingMessage[] {
  const { type, user, channel, ts, edited, text: raw = "" } = post;
  // The first post of a thread gains a `thread_ts`, and still belongs where it was sent.
  const threadTs = post.thread_ts === ts ? undefined : post.thread_ts;
  const self = envelope.authorizations?.find(({ is_bot: isBot }) => isBot)?.user_id;
  if (!["message", "app_mention"].includes(type) || !SPOKEN.includes(post.subtype)) return [];
  if (post.bot_id || user === undefined || user === self || user === "USLACKBOT") return [];

  const mentioned = [...raw.matchAll(MENTION)].map(([, id]) => id);
  const isNamed = self === undefined ? type === "app_mention" : mentioned.includes(self);
  const wasNamed = post.previous_message?.text?.includes(`<@${self}`);
  if (!isDirect(channel) && !isNamed && !wasNamed && (threadTs === undefined || mentioned.length > 0)) return [];
  const isUnderOwn = self !== undefined && post.parent_user_id === self;
  // An edit names the agent only if it adds the mention.
  const addressed = !wasNamed && (isNamed || (isUnderOwn ? "maybe" : "if-involved"));

  // In a channel shared with another organisation, the other fields may name the host. `resolve` then asks.
  const team = post.user_team ?? (envelope.is_ext_shared_channel ? undefined : (post.team ?? envelope.team_id));
  const words = raw.replace(/^\s*<@(\w+)[^<>]*>[\s,:]*/, (mention, id) => (id === self ? "" : mention));
  const { text, about, attachments } = contentOf({ ...post, text: words });
  if (raw + text === "" && about.length + attachments.length === 0) return [];
  const [id, detail] = [`${channel}:${ts}`, { user, team, self: threadTs && self }];
  return [
    {
      kind: "message",
      id: edited ? `${edited.ts}:${id}` : id,
      edit: edited && { of: id, ageMs: (Number(edited.ts) - Number(ts)) * 1000 || 0 },
      ...addressOf(channel, isDirect(channel) ? threadTs : (threadTs ?? ts), detail, addressed),
      text,
      about: about.length > 0 ? about : undefined,
      attachments,
    },
  ];
}

function formIn(form: Record<string, string>): IncomingMessage[] {
  if (form.ssl_check !== undefined) return [];
  if (form.payload !== undefined) return pressIn(jsonIn<Interaction>(form.payload));
  const { trigger_id: id, channel_id: channel, user_id: user, team_id: team, response_url: responseUrl } = form;
  if (!id || !channel || !user) throw new Error("it is neither a slash command nor an interaction");
  const text = decode(form.text ?? "").trim();
  const address = addressOf(channel, undefined, { user, team, responseUrl });
  return [{ kind: "message", id, ...address, text: COMMAND.test(text) ? `/${text}` : text }];
}

function pressIn({ type, user, container, message, actions, response_url: url }: Interaction): IncomingMessage[] {
  const action = type === "block_actions" ? actions[0] : undefined;
  if (action?.value === undefined || container.channel_id === undefined) return [];
  // A message at top level gains a `thread_ts` once someone replies to it, and still belongs where it was sent.
  const root = message?.thread_ts ?? container.thread_ts;
  const threadTs = root === message?.ts ? undefined : root;
  const detail = { user: user.id, team: user.team_id, responseUrl: threadTs === undefined ? stringIn(url) : undefined };
  const address = addressOf(container.channel_id, threadTs, detail);
  return [{ kind: "press", id: `${user.id}:${action.action_ts}`, ...address, text: action.value }];
}

function addressOf(
  channel: string,
  threadTs: string | undefined,
  detail: Detail & { user: string },
  addressed: boolean | "if-involved" | "maybe" = true,
): Pick<IncomingMessage, "conversation" | "target" | "sender" | "group" | "detail"> {
  const conversation = conversationOf(channel, threadTs);
  return {
    conversation,
    target: conversation,
    sender: { id: detail.user, workspace: detail.team },
    group: isDirect(channel) ? undefined : { addressed },
    detail: JSON.stringify(detail),
  };
}

/** Only `message` events have a `channel_type`. */
function isDirect(channel: string): boolean {
  return channel.startsWith("D");
}
