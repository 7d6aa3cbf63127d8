import { abridge, count } from "../base/text/cut.ts";
import { imagesOf, type Message, textOf } from "../engine/input.ts";
import type { CallRequest, Event } from "../engine/record.ts";
import { describeFile } from "./files.ts";

const PREVIEW_TOKENS = 150;
const ON_MESSAGE = {
  changed: "[changed by onMessage]",
  refused: "[answered by onMessage]",
  failed: "[onMessage failed]",
};

export function preview(text: string): string {
  return abridge(text, PREVIEW_TOKENS);
}

export function previewMessage(message: Message): string {
  const images = imagesOf(message).length;
  const files = message.errand === undefined && message.files?.map(describeFile).join(", ");
  const notes = [
    images > 0 && `[${count(images, "image")}]`,
    files && `[Kept: ${files}]`,
    message.hooked && ON_MESSAGE[message.hooked],
  ];
  return [preview(textOf(message)), ...notes].filter(Boolean).join(" ");
}

/** What later events name only by its id. */
export class Known {
  readonly messages = new Map<string, Message>();
  readonly calls = new Map<string, CallRequest>();
  /** The request that each background call was made for. */
  readonly requests = new Map<string, string>();

  learn(event: Event): void {
    if (event.kind === "received") this.messages.set(event.message.id, event.message);
    if (event.kind === "answered" || event.kind === "called")
      for (const call of event.calls) this.calls.set(call.id, call);
    if (event.kind === "reissued") this.calls.set(event.call.id, event.call);
    if (event.kind === "job-started") this.requests.set(event.callId, event.request);
  }

  explains(event: Event): boolean {
    if (event.kind === "joined") return event.messageIds.every((id) => this.messages.has(id));
    return event.kind !== "job-reported" || this.calls.has(event.callId);
  }
}
