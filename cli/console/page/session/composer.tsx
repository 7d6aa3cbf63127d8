import type { ComponentChildren, RefObject, VNode } from "preact";
import { useKept } from "../parts/hooks.ts";

export interface ComposerProps {
  box: RefObject<HTMLTextAreaElement | null>;
  /** What its draft is kept under. */
  name: string;
  label: string;
  /** Resolves with whether the message was taken. */
  send(text: string): Promise<boolean>;
  /** Says who is writing. */
  children: ComponentChildren;
}

export function Composer({ box, name, label, send, children }: ComposerProps): VNode {
  const [text, change] = useKept(name, "");

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    // Whatever was typed while the message was on its way is kept.
    if (text.trim() !== "" && (await send(text)))
      change((now) => (now.startsWith(text) ? now.slice(text.length) : now));
  }
  function onKeyDown(event: KeyboardEvent): void {
    // In an input method, Enter chooses a word.
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) void submit(event);
  }

  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={box}
        aria-label={label}
        placeholder={`${label}. Shift+Enter adds a line.`}
        rows={2}
        value={text}
        onInput={({ currentTarget: { value } }) => change(() => value)}
        onKeyDown={onKeyDown}
      />
      <div class="writer">{children}</div>
      <button type="submit" class="button primary">
        Send
      </button>
    </form>
  );
}
