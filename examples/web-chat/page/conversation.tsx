import { useEffect, useState } from "react";
import { Message } from "./message.tsx";
import { useAgentChat } from "./use-agent-chat.ts";

/** They name the tools, so that the demo model can follow them too. */
const SUGGESTIONS = [
  "Hello! What can you do?",
  "Run check_services",
  'Run restart_service {"service": "search"}',
  "Run export_services",
];

export function Conversation({ id, onActivity }: { id: string; onActivity(): void }) {
  const { messages, isRestored, isBusy, isResuming, error, send, stop, answer } = useAgentChat(id);
  const [text, setText] = useState("");
  const [file, setFile] = useState<File>();
  const canSend = isRestored && !isBusy;

  useEffect(() => {
    if (!isBusy) onActivity();
  }, [isBusy, onActivity]);

  return (
    <main>
      <div className="scroller">
        <div role="log">
          {messages.length === 0 && isRestored && <h2>How can I help with your services?</h2>}
          {messages.map((message) => (
            <Message key={message.id} message={message} onAnswer={message === messages.at(-1) ? answer : undefined} />
          ))}
          {isBusy && <output>{isResuming ? "Reconnecting…" : "Working…"}</output>}
          {error && <div role="alert">{error.message}</div>}
        </div>
      </div>
      <div className="suggestions">
        {SUGGESTIONS.map((suggestion) => (
          <button key={suggestion} type="button" disabled={!canSend} onClick={() => send(suggestion)}>
            {suggestion}
          </button>
        ))}
      </div>
      <form
        onSubmit={async (event) => {
          event.preventDefault();
          const form = event.currentTarget;
          if (!canSend || (text.trim() === "" && file === undefined) || !(await send(text, file))) return;
          form.reset();
          setText("");
          setFile(undefined);
        }}
      >
        <input type="file" aria-label="Attach a file" onChange={(event) => setFile(event.target.files?.[0])} />
        <input
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        {isBusy && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={!canSend}>
          Send
        </button>
      </form>
    </main>
  );
}
