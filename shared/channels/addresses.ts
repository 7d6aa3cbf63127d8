// A platform that previews a link visits it, and so carries whatever the address holds to its host.

const LABEL = /[\p{L}\p{N}\p{M}\p{Cf}_%-]/u.source;
/** What shows that a text is an address. A bare name of two labels, such as `index.ts`, has no room for anything private. */
const SIGNS = [
  String.raw`[a-z]://|https?:[^\s"]|www\.[^\s"]`,
  String.raw`\.${LABEL}{1,63}\.\p{L}${LABEL}`,
  String.raw`(?:\.\p{L}${LABEL}{1,62}|\d\.\d{1,3}\.\d{1,3})\.?(?:/|[?#:\\][\p{L}\p{N}%/])`,
];
/** Chinese and Japanese have no spaces, so there an address ends where the sentence goes on. */
const ENDS = String.raw`\s<>"\x60|\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3000-\u303f\uff00-\uffef“”`;
const START = /[\w.@%+/-]/.source;

/** Whatever a platform might take for an address, with or without a scheme. */
export const ADDRESS = new RegExp(
  String.raw`(?:(?<!${START})${START}*?)?(?:${SIGNS.join("|")})(?:[^${ENDS}]*[^${ENDS}.,;:!?')\]*])?`,
  "giu",
);

/** Inside a host, a scheme, an entity, a tag, a mention and each of Markdown's links. */
const JOINTS = /(?<=[.<])(?=\S)|(?<=:)(?![-|])(?=[\p{P}\p{S}])|(?<=&)(?=[#a-z])|(?<=\])(?=[([:])/giu;

/**
 * For a preview, which may be raw Markdown. It looks the same, and has no link, image or mention.
 * What it gives for a text begins with what it gave for the start of that text, so later words cannot undo it.
 */
export function withoutLinks(text: string): string {
  return text.replace(JOINTS, "\u200b");
}
