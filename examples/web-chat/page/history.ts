import type { FileUIPart, UIMessage } from "ai";
import type { Stored } from "./api.ts";

/** The page has buttons for these, so their words are left out. */
const BUTTONS = {
  user: /^\/(stop|(approve|deny)( \d+)?( #[\da-f]+)?)$/i,
  assistant: /^Answer \/approve or \/deny\b/m,
};

/** The chat up to the user's last message. Its answer comes from the stream, which has the calls and approvals too. */
export function upToLastQuestion(history: Stored[]): UIMessage[] {
  const shown: UIMessage[] = [];
  for (const { id, role, text, files = [], replaces } of history) {
    const replaced = shown.findIndex((message) => message.id === replaces);
    if (replaced !== -1) shown.length = replaced;
    const links = files.map(
      ({ name, type, url }): FileUIPart => ({ type: "file", filename: name, mediaType: type, url }),
    );
    const words = files.reduce((rest, { name }) => rest.replace(`[Attached: ${name}]`, "").trim(), text);
    if (!BUTTONS[role].test(text)) shown.push({ id, role, parts: [{ type: "text", text: words }, ...links] });
  }
  return shown.slice(0, shown.findLastIndex(({ role }) => role === "user") + 1);
}
