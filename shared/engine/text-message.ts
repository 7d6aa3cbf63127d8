import type { Message, Origin } from "./input.ts";

/** Apart from the schemas, which `webhook` does not load for `http`. */
export function textMessage(id: string, text: string, atMs: number): Omit<Message, keyof Origin> {
  return { id, kind: "message", parts: [{ kind: "text", text: text.toWellFormed() }], atMs };
}
