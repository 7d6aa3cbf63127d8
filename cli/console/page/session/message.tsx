import type { ComponentChildren, VNode } from "preact";
import type { ChatEntry } from "../../../../shared/inspect/chat.ts";
import { count } from "../format.ts";
import { Status, senderName, When } from "../parts/labels.tsx";
import { Markdown } from "../parts/markdown.tsx";
import { Files } from "./files.tsx";
import type { SessionView } from "./view.ts";

export function Message(props: { view: SessionView; entry: ChatEntry; children: ComponentChildren }): VNode {
  const { view, entry, children } = props;
  const { id, seq, role, text, atMs, error, images, files } = entry;
  const isWaiting = view.live?.waiting.includes(id) && view.live.takeover === undefined;
  return (
    <article class="message" data-role={role} data-failed={error !== undefined}>
      <small>
        <bdi>{authorOf(entry)}</bdi> · <When atMs={atMs} />
        {images !== undefined && ` · with ${count(images, "image")}`} {isWaiting && <Status of="waiting" />}
      </small>
      {role === "assistant" ? <Markdown text={text} /> : <p dir="auto">{text}</p>}
      {files !== undefined && <Files session={view.session} seq={seq} files={files} />}
      {children}
    </article>
  );
}

function authorOf({ sender, staff, trigger }: ChatEntry): string {
  if (trigger !== undefined) return `Trigger ${trigger}`;
  if (staff !== undefined) return `${senderName(staff)}, in the agent's place`;
  return sender === undefined ? "Agent" : senderName(sender);
}
