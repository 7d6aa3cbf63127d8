import type { Document, Message, MessageEntity, RichBlock, RichBlockCaption, RichText } from "@grammyjs/types";
import type { Attachment } from "../../agent/receiver.ts";
import { contactText, locationText } from "../cards.ts";
import { passedOn, quoted } from "../quote.ts";

export interface Content {
  text: string;
  /** The usernames, in small letters, and the ids that it mentions. */
  names: string[];
  attachments: Attachment[];
}

/** An animation comes as a document too. The last three have no file. */
const KINDS = [
  "animation",
  "audio",
  "document",
  "photo",
  "sticker",
  "video",
  "video_note",
  "voice",
  "dice",
  "poll",
  "story",
] as const;
const NAMES: Record<string, string> = { photo: "picture", voice: "voice message" };

type Media = Pick<Message, (typeof KINDS)[number]>;

/** What a message holds, whoever wrote it. */
export function contentOf(message: Message): Content {
  const [raw, entities] = [message.text ?? message.caption ?? "", message.entities ?? message.caption_entities ?? []];
  const words = withMarks(raw, entities) || cardIn(message);
  const content = { text: words, names: namesIn(raw, entities), attachments: filesIn(message) };
  if (message.rich_message === undefined) return content;
  const text = blocksText(message.rich_message.blocks, content);
  // Something was sent, even if it is of a kind that Telegram has added since.
  if (!text && !content.text && content.attachments.length === 0)
    content.attachments.push({ name: "the formatted message" });
  return { ...content, text: text || content.text };
}

function namesIn(text: string, entities: MessageEntity[]): string[] {
  return entities.flatMap((entity) => {
    if (entity.type === "text_mention") return String(entity.user.id);
    return entity.type === "mention" ? text.slice(entity.offset + 1, entity.offset + entity.length).toLowerCase() : [];
  });
}

/** Neither a link's address nor the mark of a quotation is part of the text. */
function withMarks(text: string, entities: MessageEntity[]): string {
  const marks = entities.flatMap((entity): [at: number, mark: string][] => {
    const [from, to] = [entity.offset, entity.offset + entity.length];
    if (entity.type === "text_link") return [[to, ` (${entity.url})`]];
    if (entity.type !== "blockquote" && entity.type !== "expandable_blockquote") return [];
    return [...text.slice(from, to).matchAll(/^(?!$)/gm)].map(({ index }) => [from + index, "> "]);
  });
  return marks.sort(([a], [b]) => b - a).reduce((rest, [at, mark]) => rest.slice(0, at) + mark + rest.slice(at), text);
}

/** A venue comes as a location too. */
function cardIn({ venue, location, contact }: Pick<Message, "venue" | "location" | "contact">): string {
  if (venue) return locationText({ ...venue.location, name: venue.title, address: venue.address });
  if (contact) return contactText([contact.first_name, contact.last_name].join(" ").trim(), [contact.phone_number]);
  return location ? locationText(location) : "";
}

function filesIn(media: Media): Attachment[] {
  const kind = KINDS.find((field) => media[field] !== undefined);
  if (kind === undefined) return [];
  const file: Partial<Document> | undefined =
    kind === "photo" ? media.photo?.at(-1) : (media[kind] as Partial<Document>);
  const name = file?.file_name ?? `the ${NAMES[kind] ?? kind.replace("_", " ")}`;
  return [{ name, ref: file?.file_id, bytes: file?.file_size, ...(kind === "voice" && { isVoice: true }) }];
}

/** As Markdown. Mentions and files are added to `found`. */
function blocksText(blocks: RichBlock[], found: Content): string {
  return blocks.flatMap((block) => blockText(block, found) || []).join("\n\n");
}

function blockText(block: RichBlock, found: Content): string {
  const words = (text: RichText | undefined): string => inlineText(text, found);
  switch (block.type) {
    case "heading":
      return `${"#".repeat(Math.min(block.size, 6))} ${words(block.text)}`;
    case "pre":
      return `\`\`\`${block.language ?? ""}\n${words(block.text)}\n\`\`\``;
    case "divider":
      return "---";
    case "mathematical_expression":
      return block.expression;
    case "list":
      return block.items
        .map(({ label, blocks, has_checkbox: hasBox, is_checked: isChecked }) => {
          const box = hasBox ? (isChecked ? "[x] " : "[ ] ") : "";
          return `${label || "-"} ${box}${blocksText(blocks, found).replaceAll("\n", "\n  ")}`;
        })
        .join("\n");
    case "table": {
      const rows = block.cells.map((row) => `| ${row.map(({ text }) => words(text)).join(" | ")} |`);
      return [words(block.caption), ...rows].filter(Boolean).join("\n");
    }
    case "buttons":
      return block.buttons.map((button) => words({ type: "button", button })).join(" ");
    case "blockquote":
    case "expandable_blockquote":
    case "pullquote":
      return quoted(partsText(block, found));
    default: {
      const media = block.type === "voice_note" ? { voice: block.voice_note } : (block as Media);
      found.attachments.push(...passedOn(filesIn(media)));
      return [cardIn(block as Pick<Message, "location">), partsText(block, found)].filter(Boolean).join("\n");
    }
  }
}

/** By the fields that blocks have in common, so that one of an unknown type is read too. */
function partsText(block: RichBlock, found: Content): string {
  type Parts = Partial<RichBlockCaption> & { summary?: RichText; blocks?: RichBlock[]; caption?: RichBlockCaption };
  const { summary, text, blocks = [], caption, credit } = block as Parts;
  const words = (each: RichText | undefined): string => inlineText(each, found);
  const closing = [caption?.text, caption?.credit, credit];
  return [words(summary), words(text), blocksText(blocks, found), ...closing.map(words)].filter(Boolean).join("\n");
}

function inlineText(text: RichText | undefined, found: Content): string {
  if (text === undefined || typeof text === "string") return text ?? "";
  if (Array.isArray(text)) return text.map((each) => inlineText(each, found)).join("");
  if (text.type === "custom_emoji") return text.alternative_text;
  if (text.type === "mathematical_expression") return text.expression;
  if (text.type === "mention") found.names.push(text.username.replace(/^@/, "").toLowerCase());
  if (text.type === "text_mention") found.names.push(String(text.user.id));

  const labelled = text.type === "button" ? text.button : text;
  const label = "text" in labelled ? inlineText(labelled.text, found) : "";
  const address = "url" in labelled ? labelled.url : text.type === "email_address" ? text.email_address : label;
  return address === label ? label : `${label} (${address})`;
}
