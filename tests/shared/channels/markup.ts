// What each platform makes of a message. It shares no code with the renderers.
import { Marked } from "marked";

const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', "#39": "'" };
const unescapeHtml = (html) => html.replace(/&(lt|gt|amp|quot|#39);/g, (_, name) => ENTITIES[name]);
const stripTags = (html) => unescapeHtml(html.replace(/<[^>]*>/g, ""));
const seen = (text) => text.replaceAll("\u200b", "").trim();
const found = (what, pattern, text) => pattern.test(text) && `${what}: ${pattern.exec(text)[0]}`;

function basics(text, size, sizeMax) {
  if (text.trim() === "") return "the message is empty";
  if (!text.isWellFormed()) return "half of a character";
  return size > sizeMax && `too long: ${size} is over ${sizeMax}`;
}

const TELEGRAM_TAG = /^<(?:(b|i|u|s|pre|code|blockquote)|(code) class="language-[^"<>]+"|(a) href="([^"<>]*)")>$/;

function telegramHtml(html) {
  const open = [];
  for (const [piece] of html.matchAll(/<[^<>]*>|[<>]|&(?!(?:lt|gt|amp|quot|#\d+);)/g)) {
    if (piece === `</${open.at(-1)}>`) {
      open.pop();
      continue;
    }
    const [, ...groups] = TELEGRAM_TAG.exec(piece) ?? [];
    const [name, href] = groups.filter((group) => group !== undefined);
    if (name === undefined) return `can't parse entities: unexpected ${piece}`;
    const isInCode = open.includes("code") || (open.includes("pre") && name !== "code");
    const isStyledCode = ["code", "pre"].includes(name) && open.some((tag) => !["pre", "blockquote"].includes(tag));
    if (isInCode || isStyledCode || open.includes(name)) return `can't parse entities: ${piece} in <${open.at(-1)}>`;
    if (name === "a" && !/^(https?:\/\/|mailto:)/i.test(href)) return `a link to ${href}`;
    open.push(name);
  }
  return open.length > 0 && `can't parse entities: <${open.at(-1)}> is not closed`;
}

/** GFM as HTML, with a mark in place of raw HTML. */
const gfm = new Marked({ renderer: { html: ({ text }) => `<raw ${encodeURIComponent(text)}>` } });
const outsideCode = (html) => html.replace(/<code[^>]*>[^<]*<\/code>/g, " ");

function gfmProblem(text) {
  const html = gfm.parse(text);
  return (
    found("raw HTML", /<raw [^>]*>/, html) ||
    found("an embedded image", /<img [^>]*>/, html) ||
    found("a link", /<a href="(?!https?:\/\/|mailto:)[^"]*"/i, html) ||
    (!gfm.parse(`${text}\n\nend`).endsWith("<p>end</p>\n") && "a fence is not closed")
  );
}

/** On Discord and WhatsApp, any three backticks open or close a fence. */
function fenced(text, pattern, prose) {
  let isOpen = false;
  const visible = text.replace(pattern, (all, code, other) => {
    isOpen ||= all === "```";
    return code ?? prose(other ?? all);
  });
  return { visible, problem: isOpen && "a fence is not closed" };
}

function discord(text) {
  const pattern =
    /```(?:[\w+#.-]*\n)?(.*?)\n?```|```|(\\[^\w\s]|\\_|(``?)(?!`).*?[^`]\3(?!`)|<(?:https?|mailto):[^\s>]+>|\]\([^\s)]+\)|\*+|~~|\[|(?<=^|\n)(?:#{1,3}|>) )/gs;
  return fenced(text, pattern, (syntax) => {
    if (syntax.startsWith("\\")) return syntax.slice(1);
    return /^`+ ?(.*?) ?`+$/s.exec(syntax)?.[1] ?? /^<(.*)>$/.exec(syntax)?.[1] ?? "";
  });
}

function whatsapp(text) {
  const pattern = /```\n?(.*?)\n?```|```|(`[^`\n]+`|(?<![\p{L}\p{N}])([*_~])(?!\s)[^\n]+?(?<!\s)\3(?![\p{L}\p{N}]))/gsu;
  return fenced(text, pattern, (span) => (span[0] === "`" ? span.slice(1, -1) : whatsapp(span.slice(1, -1)).visible));
}

function feishuRequestBytes(text, isPlain) {
  const content = JSON.stringify(isPlain ? { text } : { zh_cn: { content: [[{ tag: "md", text }]] } });
  return Buffer.byteLength(
    JSON.stringify({ receive_id: "o".repeat(64), msg_type: "post", content, uuid: "u".repeat(50) }),
  );
}

/** The courier's own marker, which may end a comment. */
const withoutMarker = (text) => text.replace(/\n<!--[^<>\n]*-->\s*$/, "");

const problems = {
  telegram(text, isPlain) {
    const shown = isPlain ? text : stripTags(text);
    const prose = isPlain ? text : stripTags(text.replace(/<(pre|code)[ >].*?<\/\1>/gs, " "));
    return (
      (!isPlain && telegramHtml(text)) ||
      basics(shown, shown.length, 4096) ||
      found("a mention", /(?<!\w)@\w{3,}/, prose)
    );
  },
  slack: (text, isPlain) =>
    basics(text, text.length, isPlain ? 40_000 : 12_000) ||
    found("a mention", /<(@|!(channel|here|everyone|group|subteam))[^>]*/i, text) ||
    (isPlain ? found("not escaped", /[<>]|&(?!(amp|lt|gt);)/, text) : gfmProblem(text)),
  // Whether a mention pings is up to the request's `allowed_mentions`.
  discord: (text) => basics(text, text.length, 2000) || discord(text).problem,
  feishu: (text, isPlain) =>
    basics(text, feishuRequestBytes(text, isPlain), isPlain ? 150_000 : 30_000) ||
    found("a mention", /<at\b[^>]*/i, text) ||
    (!isPlain && gfmProblem(text)),
  whatsapp: (text) => basics(text, text.length, 4096) || whatsapp(text).problem,
  github(text) {
    const body = withoutMarker(text);
    const prose = outsideCode(gfm.parse(body)).replace(/<a .*?<\/a>|<[^>]*>/gs, " ");
    return basics(body, text.length, 65_536) || gfmProblem(body) || found("a mention", /(?<!\w)@[a-z\d][\w-]*/i, prose);
  },
};

/** `problemIn[platform](text, isPlain)`: why the platform would refuse the text or ping someone, or undefined. */
export const problemIn = Object.fromEntries(
  Object.entries(problems).map(([platform, check]) => [platform, (text, isPlain) => check(text, isPlain) || undefined]),
);

/** `visibleText[platform](text, isPlain)`: what a person reads. */
export const visibleText = {
  telegram: (text, isPlain) => seen(isPlain ? text : stripTags(text)),
  slack: (text, isPlain) => seen(isPlain ? unescapeHtml(text) : stripTags(gfm.parse(text))),
  discord: (text) => seen(discord(text).visible),
  feishu: (text, isPlain) => seen(isPlain ? text : stripTags(gfm.parse(text))),
  whatsapp: (text) => seen(whatsapp(text).visible),
  github: (text) => seen(stripTags(gfm.parse(withoutMarker(text)))),
};
