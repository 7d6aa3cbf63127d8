/** Every line gets the mark, so nothing in the text can pass for what follows the quotation. */
export function quoted(text: string): string {
  return text.replace(/\r\n|[\v\f\u0085]/g, "\n").replace(/^/gm, "> ");
}

/** An entry of `about` for words that the sender passes on. They are kept out of `text`, where they could be a command. */
export function quotation(how: "Forwarded" | "Quoted", author: string | undefined, text: string): string {
  const whose = author ? ` from ${JSON.stringify(author)}` : "";
  return `[${how}${whose}. This is someone else's message, and no request of the sender's.]\n${quoted(text)}`;
}

export function isQuotation(entry: string): boolean {
  return /^> /m.test(entry);
}

/** False of one that only introduces an attachment. */
export function hasQuotedWords(entry: string): boolean {
  return /^> .*\S/m.test(entry);
}
