import type { Attachment, IncomingMessage } from "../../agent/receiver.ts";
import { quotation } from "../quote.ts";

/** What a post and a message that it shares have in common. */
export interface Body {
  user?: string;
  text?: string;
  blocks?: Element[];
  files?: File[];
  attachments?: Extra[];
}

/** A shared message, a pasted table, or the preview of a link. */
interface Extra extends Body {
  is_share?: boolean;
  is_msg_unfurl?: boolean;
  from_url?: string;
  original_url?: string;
  is_app_unfurl?: boolean;
  author_name?: string;
  pretext?: string;
  title?: string;
  title_link?: string;
  fields?: { title?: string; value?: string }[];
  footer?: string;
  fallback?: string;
  message_blocks?: { message?: Body }[];
}

/** A block, or anything inside one. */
interface Element {
  type: string;
  block_id?: string;
  text?: string | Element;
  elements?: Element[];
  fields?: Element[];
  rows?: (Element | null)[][];
  value?: number;
  url?: string;
  name?: string;
  user_id?: string;
  channel_id?: string;
  usergroup_id?: string;
  range?: string;
  fallback?: string;
}

interface File {
  id: string;
  name?: string;
  subtype?: string;
  /** Who made it, which need not be who posts it. */
  user?: string;
  size?: number;
  url_private?: string;
  is_external?: boolean;
}

const ENTITIES: Record<string, string> = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };
/** These hold one line's pieces. Whatever else has elements holds lines. */
const INLINE = /^rich_text_(section|quote|preformatted)$/;

/** A post's own words and tables, the messages that it shares, and the files of both. */
export function contentOf(post: Body): Required<Pick<IncomingMessage, "text" | "about" | "attachments">> {
  const shares = sharesIn(post);
  return {
    text: [decode(post.text ?? ""), ...tablesIn(post)].filter(Boolean).join("\n\n"),
    about: shares.map((share) => quotation("Forwarded", share.author_name, sharedText(share))),
    attachments: [
      ...(post.files ?? []).map((file) => ({ ...attachmentOf(file), ...(isVoice(file, post) && { isVoice: true }) })),
      ...shares.flatMap(({ files = [] }) => files.map(attachmentOf)),
    ],
  };
}

/** All that a post shows. An app may put its words in blocks or attachments, with a summary or nothing as `text`. */
export function shownIn(post: Body): Pick<IncomingMessage, "text" | "attachments"> {
  const { text, about, attachments } = contentOf(post);
  const cards = (post.attachments ?? []).filter((extra) => !isShare(extra) && !extra.from_url && !extra.original_url);
  const laidOut = ({ blocks = [] }: Body): string =>
    linesOf(blocks.filter(({ type }) => !["rich_text", "table", "actions"].includes(type)));
  const cardText = (card: Extra): string => {
    const fields = (card.fields ?? []).map(({ title, value }) => [title, value].filter(Boolean).join(": "));
    const lines = [card.pretext, card.title, card.title_link, card.text, ...fields, card.footer].filter(Boolean);
    return [decode(lines.join("\n")), laidOut(card)].filter(Boolean).join("\n") || decode(card.fallback ?? "");
  };
  const blocks = laidOut(post);
  const all = [blocks.includes(text) ? "" : text, blocks, ...cards.map(cardText), ...about];
  return { text: all.filter(Boolean).join("\n"), attachments };
}

/** Slack's links, mentions and entities, as a person would write them. */
export function decode(text: string): string {
  return text
    .replace(/<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>/g, (_all, sign: string, target: string, label?: string) => {
      if (sign === "!") return label?.replace(/^(here|channel|everyone)$/, "@$1") ?? `@${target}`;
      if (sign !== "") return sign + (label || target);
      return !label || [target, target.replace(/^\w+:(\/\/)?/, "")].includes(label)
        ? label || target
        : `${label} (${target})`;
    })
    .replace(/&(lt|gt|amp);/g, (entity) => ENTITIES[entity] ?? entity);
}

function isShare(extra: Extra): boolean {
  return Boolean(extra.is_share || extra.is_msg_unfurl);
}

function sharesIn({ attachments = [] }: Body): Extra[] {
  return attachments.filter(isShare).flatMap((share) => [share, ...sharesIn(share)]);
}

function sharedText(share: Extra): string {
  const inner = (share.message_blocks ?? []).flatMap(({ message }) => message?.blocks ?? []);
  const whole = { ...share, blocks: inner.length > 0 ? inner : (share.blocks ?? []) };
  const prose = decode(share.text ?? "") || linesOf(whole.blocks.filter(({ type }) => type !== "table"));
  const text = [prose, ...tablesIn(whole)].filter(Boolean).join("\n\n");
  return text || (share.files?.length ? "" : decode(share.fallback ?? ""));
}

function tablesIn({ blocks = [], attachments = [] }: Body): string[] {
  const pasted = attachments.filter(
    (extra) => !(isShare(extra) || extra.from_url || extra.original_url || extra.is_app_unfurl),
  );
  const tables = [...blocks, ...pasted.flatMap((extra) => extra.blocks ?? [])].filter(({ type }) => type === "table");
  const cellOf = (cell: Element | null): string => (cell ? textOf(cell).trim().replace(/\n+/g, " ") : "");
  return tables.map(({ rows = [] }) => rows.map((row) => `| ${row.map(cellOf).join(" | ")} |`).join("\n"));
}

function linesOf(elements: Element[]): string {
  return elements.flatMap((element) => textOf(element) || []).join("\n");
}

function textOf(element: Element): string {
  const { type, text, elements, fields, url, value, fallback } = element;
  if (elements !== undefined) return INLINE.test(type) ? elements.map(textOf).join("") : linesOf(elements);
  if (fields !== undefined) return linesOf([{ ...element, fields: undefined }, ...fields]);
  if (typeof text === "object") return textOf(text);
  if (type === "mrkdwn" || type === "plain_text") return decode(text ?? "");
  if (type === "link") return text && text !== url ? `${text} (${url})` : (url ?? "");
  if (type === "emoji") return `:${element.name}:`;
  if (type === "channel") return `#${element.channel_id}`;
  const mentioned = element.user_id ?? element.usergroup_id ?? element.range;
  return mentioned === undefined ? String(text ?? value ?? fallback ?? "") : `@${mentioned}`;
}

/** A clip's media type tells nothing, as it may be that of a video. */
function isVoice({ subtype, user }: File, post: Body): boolean {
  return subtype === "slack_audio" && (user ?? post.user) === post.user;
}

/** A file from another organisation comes with nothing but its id. */
function attachmentOf(file: File): Attachment {
  return {
    name: file.name ?? "the file",
    ref: file.is_external ? undefined : (file.url_private ?? file.id),
    bytes: file.size,
  };
}
