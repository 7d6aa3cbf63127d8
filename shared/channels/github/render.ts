import type { ReplyPart } from "../../agent/courier.ts";
import { GFM } from "../markdown/gfm.ts";
import { mentionsAsCode, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

/** The limit is 65,536, and the courier adds a hidden marker. */
const CHARS_MAX = 65_536 - 200;
/** A mention may also follow an email address, and a last "@" may be followed by a name in another style. */
const MENTION = /((?:(?<![A-Za-z\d])|(?<=@[\w.-]{1,255}))@(?=\w|$)(?:[\w@]|[/-](?=\w))*)/;
/** An address, or an escape that could spell one. */
const MAY_LOAD = /\/\/|https?:|\\|&#|[&#]\w+;/i;

const markup: Dialect = {
  ...GFM,
  // With a backslash, the source would still hold what looks like the marker.
  text: (text) => text.split("<!").map(GFM.text).join("&lt;!"),
  // GitHub draws a diagram in the reader's browser, and Mermaid has ways to load an image.
  code: (text, language) =>
    GFM.code(text, /^mermaid$/i.test(language) && MAY_LOAD.test(text.replace(/\s/g, "")) ? "" : language),
  restyle: (runs) => mentionsAsCode(runs, MENTION),
};

/** GitHub reads Markdown in every comment, so plain text is one block of code. */
const plain: Dialect = { ...PLAIN, finish: (message) => GFM.code(message, "") };

/** Code is left as it is and may quote a marker, so only one at the very end of a comment counts. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits: (message) => message.length <= CHARS_MAX });
}
