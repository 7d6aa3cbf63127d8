import type { Attachment } from "../../agent/receiver.ts";
import { type Location, locationText } from "../cards.ts";
import { jsonIn } from "../verify.ts";

interface Post {
  title?: string;
  content?: (Element | Element[])[];
  /** Of a card, as it is read back. */
  elements?: (Element | Element[])[];
  /** The title and content may be inside a language. */
  zh_cn?: Post;
  en_us?: Post;
  files?: File[];
}

interface Element extends File {
  tag: string;
  text?: string;
  href?: string;
  language?: string;
  /** Of a mention, its placeholder. */
  user_id?: string;
  image_key?: string;
  emoji_type?: string;
}

interface File {
  file_key?: string;
  file_name?: string;
  is_folder?: boolean;
}

/** What a message says, with its mentions still as placeholders. `content` is JSON in a string. */
export function contentOf(id: string, type: string, content: string): { text: string; attachments: Attachment[] } {
  const resource = (key: string | undefined, kind: string): string | undefined =>
    key && `${encodeURIComponent(id)}/resources/${encodeURIComponent(key)}?type=${kind}`;
  const image = (key: string | undefined): Attachment => ({ name: "the picture", ref: resource(key, "image") });
  const file = ({ file_key: key, file_name: name = "", is_folder: isFolder }: File): Attachment => ({
    name,
    ref: isFolder ? undefined : resource(key, "file"),
  });
  const video = (given: File): Attachment => file({ file_name: "the video", ...given });

  switch (type) {
    case "text":
      return { text: jsonIn<{ text: string }>(content).text, attachments: [] };
    case "image":
      return { text: "", attachments: [image(jsonIn<Element>(content).image_key)] };
    case "file":
      return { text: "", attachments: [file(jsonIn<File>(content))] };
    case "audio":
      return { text: "", attachments: [{ ...file(jsonIn<File>(content)), name: "the voice message", isVoice: true }] };
    case "media":
      return { text: "", attachments: [video(jsonIn<File>(content))] };
    case "location":
      return { text: locationText(jsonIn<Location>(content)), attachments: [] };
    // Its messages have to be looked up.
    case "merge_forward":
      return { text: "[Forwarded messages]", attachments: [] };
    case "interactive":
    case "post": {
      const { files = [], ...post } = jsonIn<Post>(content);
      const { title = "", elements = [], content: lines = elements } = post.zh_cn ?? post.en_us ?? post;
      const embedded = lines
        .flat()
        .flatMap((each) => (each.tag === "img" ? image(each.image_key) : each.tag === "media" ? video(each) : []));
      const text = [title, ...lines.map((line) => [line].flat().map(textOf).join(""))].join("\n").trim();
      if (type === "interactive") return { text, attachments: text ? [] : [{ name: "the card" }] };
      return { text, attachments: [...embedded, ...files.map(file)] };
    }
    // Feishu gives out no sticker's bytes.
    default:
      return { text: "", attachments: [{ name: `the ${type.replaceAll("_", " ")}` }] };
  }
}

function textOf({
  tag,
  text = "",
  href,
  language = "",
  user_id: placeholder = "",
  emoji_type: emoji,
}: Element): string {
  if (tag === "at") return placeholder;
  if (tag === "emotion") return `[${emoji}]`;
  if (tag === "code_block") return `\`\`\`${language.toLowerCase()}\n${text.trimEnd()}\n\`\`\``;
  return href && href !== text ? `${text} (${href})` : text;
}
