import type { RefObject, VNode } from "preact";
import { useState } from "preact/hooks";

export interface ComposerProps {
  box: RefObject<HTMLTextAreaElement | null>;
  user: string;
  onUser(user: string): void;
  /** Resolves with whether the message was taken. */
  send(text: string): Promise<boolean>;
}

export function Composer({ box, user, onUser, send }: ComposerProps): VNode {
  const [text, setText] = useState("");

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    // Whatever was typed while the message was on its way is kept.
    if (text.trim() !== "" && (await send(text)))
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
  }
  function onKeyDown(event: KeyboardEvent): void {
    // In an input method, Enter chooses a word.
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) void submit(event);
  }

  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={box}
        aria-label="Message"
        placeholder="Write a message. Shift+Enter adds a line."
        rows={2}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <label>
        As user
        <input value={user} placeholder="none" onInput={(event) => onUser(event.currentTarget.value)} />
      </label>
      <button type="submit" class="button primary">
        Send
      </button>
    </form>
  );
}
