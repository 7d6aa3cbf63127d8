import { badRequest } from "./refusal.ts";

/** Names by which other chat APIs say something that a message here would silently lack, and what to do instead. */
const MISREAD: [RegExp, string][] = [
  [/^(user|sender|author|from|person|speaker|customer)(id|name)?$|^name$/, 'Say who is speaking in "user".'],
  [/^(message|client|request)?id$|^idempotency(key)?$/, 'Give the message\'s id in "id".'],
  [/^(messages?|contents?|texts?|input|prompt|query|parts|history)$/, 'Send one message, with its words in "text".'],
  [/^(image|img|picture|photo)s?(urls?)?$/, 'Put images in the list "images", in base64.'],
  [/^(file|attachment|document|audio|video|media)s?(urls?|ids?)?$/, 'Only "text" and "images" are read.'],
  [/^(session|thread|conversation|chat)(id)?$/, "Name the session in the path."],
  [/^(system(prompt|message)?|instructions?|model|tools?|toolchoice|context)$/, "The agent's own code sets that."],
  [/^stream$/, 'Read the answer with GET and "?wait=".'],
];

/** Refuses what the caller would take to have been understood. Any other field is theirs to send, and is not read. */
export function checkOtherFields({ role, ...others }: Record<string, unknown>): void {
  if ((role ?? "user") !== "user")
    throw badRequest(
      '"role" can only be "user": every message is a person\'s. Leave it out, or quote the words in "text".',
    );
  for (const [name, value] of Object.entries(others)) {
    const plain = name.toLowerCase().replace(/[_-]/g, "");
    const isEmpty = value === null || value === false || (Array.isArray(value) && value.length === 0);
    const [, advice] = (!isEmpty && name.length < 40 && MISREAD.find(([pattern]) => pattern.test(plain))) || [];
    if (advice !== undefined)
      throw badRequest(`"${name}" is not a field of a message, and would be ignored. ${advice}`);
  }
}
