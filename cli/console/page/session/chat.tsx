import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ChatEntry } from "../../../../shared/inspect/chat.ts";
import type { Live } from "../../live.ts";
import { call, useAction, useQuery } from "../api.ts";
import { count } from "../format.ts";
import { personName, When } from "../parts/labels.tsx";
import { Markdown } from "../parts/markdown.tsx";
import { Empty, Loaded, Notice } from "../parts/states.tsx";
import { Composer } from "./composer.tsx";
import { download } from "./download.ts";
import type { SessionView } from "./view.ts";

/** The latest message from this page. It is shown as queued until the chat has it. */
export interface Sent {
  id: string;
  text?: string;
}

export interface ChatProps {
  view: SessionView;
  live: Live | undefined;
  isRunning: boolean;
  sent: Sent | undefined;
  onSent(sent: Sent): void;
}

/** Within this distance of the end, the reader is taken to be following the chat. */
const FOLLOW_PX = 80;

export function Chat({ view, live, isRunning, sent, onSent }: ChatProps): VNode {
  const { session, params, steps, link } = view;
  const query = useQuery("chat", { session, before: params.said }, { version: steps, isOff: steps === 0 });
  const messages = query.data?.messages ?? [];
  const isLatest = params.said === undefined;
  const canWrite = isRunning && session.startsWith("http:");

  const [typedUser, setUser] = useState<string>();
  const lastSender = messages.findLast(({ sender }) => sender?.id.startsWith("http:"))?.sender;
  const user = typedUser ?? lastSender?.id.slice("http:".length) ?? "";

  const [scroller, box] = [useRef<HTMLDivElement>(null), useRef<HTMLTextAreaElement>(null)];
  const isFollowing = useRef(true);
  useEffect(() => {
    isFollowing.current = true;
  }, [params.said]);
  useLayoutEffect(() => {
    if (isFollowing.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  });
  function onScroll({ currentTarget: pane }: { currentTarget: HTMLElement }): void {
    isFollowing.current = pane.scrollHeight - pane.scrollTop - pane.clientHeight < FOLLOW_PX;
  }

  const { run, problem } = useAction();
  const unconfirmed = useRef<Sent | undefined>(undefined);
  const send = (text: string): Promise<boolean> =>
    run(async () => {
      // A send that failed may have arrived, so its repeat has the same id.
      const message = unconfirmed.current?.text === text ? unconfirmed.current : { id: crypto.randomUUID(), text };
      unconfirmed.current = message;
      await call("send", { session, text, id: message.id, user });
      [unconfirmed.current, isFollowing.current] = [undefined, true];
      onSent(message);
      if (!isLatest) location.hash = link({ said: undefined });
      box.current?.focus();
    });

  const queued = isLatest && sent?.id !== live?.admitted && !messages.some(({ id }) => id === sent?.id) && sent?.text;
  const isOpen = (value: string): boolean =>
    canWrite && live?.codes.some((code) => value.endsWith(`#${code}`)) === true;
  const actionsOf = ({ seq, files = [], buttons = [] }: ChatEntry): VNode[] => [
    ...files.map((file) => (
      <button
        key={file.blob}
        type="button"
        class="button"
        title="Download"
        onClick={() => run(() => download(session, seq, file))}
      >
        <bdi>{file.name}</bdi>
      </button>
    )),
    ...buttons
      .filter(({ value }) => isOpen(value))
      .map(({ label, value }, index) => (
        <button key={value} type="button" class={index ? "button" : "button primary"} onClick={() => send(value)}>
          {label}
        </button>
      )),
  ];
  const transcript = (
    <div class="messages" role="log" aria-label="Messages" key={params.said}>
      {messages.map((message) => (
        <Message key={`${message.seq}/${message.id}`} {...message}>
          {actionsOf(message)}
        </Message>
      ))}
    </div>
  );

  return (
    <section class="pane chat" aria-labelledby="chat-title">
      <header>
        <h2 id="chat-title">Chat</h2>
        {query.data?.earlier !== undefined && <a href={link({ said: query.data.earlier })}>Earlier messages</a>}
        {!isLatest && <a href={link({ said: undefined })}>Latest messages</a>}
      </header>
      <div class="pane-body" ref={scroller} onScroll={onScroll}>
        {steps !== 0 && <Loaded query={query}>{() => transcript}</Loaded>}
        {steps === 0 && !queued && (
          <Empty title={canWrite ? "Say something" : "There is no such session"}>
            {canWrite ? "The session begins with your first message. /help lists the commands." : "Check its name."}
          </Empty>
        )}
        {query.data?.messages.length === 0 && (
          <Empty title="No messages here">These steps hold only the agent's work.</Empty>
        )}
        {queued && (
          <div class="message" data-role="user">
            <small>Queued</small>
            <p>{queued}</p>
          </div>
        )}
        {isLatest && live?.draft !== undefined && (
          <div class="message draft" data-role="assistant">
            <small>Writing…</small>
            <Markdown text={live.draft} />
          </div>
        )}
      </div>
      <div class="progress" role="status">
        {live?.progress !== undefined && <span>{live.progress}</span>}
        {live?.reading && <progress aria-label="Reading" value={live.reading.done} max={live.reading.total} />}
      </div>
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      {canWrite ? (
        <Composer box={box} user={user} onUser={setUser} send={send} />
      ) : (
        <small class="read-only">
          {isRunning
            ? "Read-only: the console writes only to http: sessions."
            : 'Read-only: the agent is not running. To chat, end the console and run "wakeloop dev".'}
        </small>
      )}
    </section>
  );
}

function authorOf({ sender, staff, trigger }: ChatEntry): string {
  if (trigger !== undefined) return `Trigger ${trigger}`;
  if (staff !== undefined) return `${staff.name ?? personName(staff.id)}, in the agent's place`;
  return sender === undefined ? "Agent" : (sender.name ?? personName(sender.id));
}

function Message({ children, ...entry }: ChatEntry & { children?: VNode[] }): VNode {
  const { role, text, atMs, error, images } = entry;
  return (
    <article class="message" data-role={role} data-failed={error !== undefined}>
      <small>
        <bdi>{authorOf(entry)}</bdi> · <When atMs={atMs} />
        {images !== undefined && ` · with ${count(images, "image")}`}
      </small>
      {role === "assistant" ? <Markdown text={text} /> : <p dir="auto">{text}</p>}
      {children !== undefined && children.length > 0 && <div class="actions">{children}</div>}
    </article>
  );
}
