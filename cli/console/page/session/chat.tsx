import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { call, useAction, useQuery } from "../api.ts";
import { useKept } from "../parts/hooks.ts";
import { Status } from "../parts/labels.tsx";
import { Markdown } from "../parts/markdown.tsx";
import { Empty, Loaded, Notice } from "../parts/states.tsx";
import { linkTo } from "../place.ts";
import { Answers } from "./answers.tsx";
import { Composer } from "./composer.tsx";
import { Message } from "./message.tsx";
import type { Outbox, Sent } from "./outbox.ts";
import type { SessionView } from "./view.ts";
import { useWriting } from "./writing.ts";

/** Within this distance of the end, the reader is taken to be following the chat. */
const FOLLOW_PX = 80;

export function Chat({ view, outbox }: { view: SessionView; outbox: Outbox }): VNode {
  const { session, params, steps, live, isRunning, link } = view;
  const query = useQuery("chat", { session, before: params.said }, { version: steps, isOff: steps === 0 });
  const messages = query.data?.messages ?? [];
  const [isLatest, isCaughtUp] = [params.said === undefined, query.version === steps];
  const canWrite = isRunning && session.startsWith("http:");
  const [user, changeUser] = useKept("user", "");
  const writing = useWriting(view, messages, isCaughtUp);

  useEffect(() => {
    if (isCaughtUp && live?.admitted.length) outbox.remove(live.admitted);
  }, [isCaughtUp, live]);
  const queued = outbox.sent.filter(({ id, text }) => text && !messages.some((message) => message.id === id));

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
  function onSent(sent: Sent): void {
    [unconfirmed.current, isFollowing.current] = [undefined, true];
    outbox.add(sent);
    if (!isLatest) location.hash = link({ said: undefined });
    box.current?.focus();
  }
  const send = (text: string): Promise<boolean> =>
    run(async () => {
      // A send that failed may have arrived, so its repeat has the same id.
      const id = unconfirmed.current?.text === text ? unconfirmed.current.id : crypto.randomUUID();
      unconfirmed.current = { id, kind: "message", text };
      await call("send", { session, text, id, user });
      onSent({ id, kind: "message", text });
    });
  const reply = (text: string): Promise<boolean> =>
    run(async () => onSent({ ...(await call("stepIn", { session, kind: "reply", text })), kind: "reply", text }));

  const transcript = (
    <div class="messages" role="log" aria-label="Messages" key={params.said}>
      {messages.map((entry) => (
        <Message key={`${entry.seq}/${entry.id}`} view={view} entry={entry}>
          <Answers entry={entry} codes={live?.codes ?? []} sent={outbox.sent} send={canWrite ? send : undefined} />
        </Message>
      ))}
    </div>
  );
  const asker = live?.waitingFor === "approval" ? /^http:(.*)/s.exec(live.turn?.sender.id ?? "")?.[1] : undefined;

  return (
    <section class="pane chat" aria-labelledby="chat-title">
      <header>
        <h2 id="chat-title">Chat</h2>
        {query.data?.earlier !== undefined && <a href={link({ said: query.data.earlier })}>Earlier messages</a>}
        {!isLatest && <a href={link({ said: undefined })}>Latest messages</a>}
      </header>
      <div class="pane-body" ref={scroller} onScroll={onScroll}>
        {steps !== 0 && <Loaded query={query}>{() => transcript}</Loaded>}
        {steps === 0 && queued.length === 0 && <Absent session={session} isRunning={isRunning} />}
        {query.data?.messages.length === 0 && (
          <Empty title="No messages here">These steps hold only the agent's work.</Empty>
        )}
        {isLatest && writing !== "" && (
          <div class="message draft" data-role="assistant">
            <small>Writing…</small>
            <Markdown text={writing} />
          </div>
        )}
        {isLatest &&
          queued.map(({ id, kind, text }) => (
            <div key={id} class="message queued" data-role={kind === "reply" ? "assistant" : "user"}>
              <Status of="waiting" />
              <p dir="auto">{text}</p>
            </div>
          ))}
      </div>
      <div class="progress" role="status">
        {live?.progress !== undefined && <span>{live.progress}</span>}
        {live?.reading && <progress aria-label="Reading" value={live.reading.done} max={live.reading.total} />}
      </div>
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      {isRunning && live?.takeover?.hasCome ? (
        <Composer key="reply" box={box} name={`reply ${session}`} label="Answer" send={reply}>
          You answer in the agent's place.
        </Composer>
      ) : canWrite ? (
        <Composer key="draft" box={box} name={`draft ${session}`} label="Message" send={send}>
          <label>
            As user
            <input
              value={user}
              placeholder="none"
              onInput={({ currentTarget: { value } }) => changeUser(() => value)}
            />
          </label>
          {asker !== undefined && asker !== user && (
            <button type="button" class="button quiet" onClick={() => changeUser(() => asker)}>
              Switch to <bdi>{asker || "no user"}</bdi>, who asked
            </button>
          )}
        </Composer>
      ) : (
        <small class="read-only">
          {isRunning
            ? "Read-only: the console writes as a user only in http: sessions."
            : 'Read-only: the agent is not running. To chat, end the console and run "wakeloop dev".'}
        </small>
      )}
    </section>
  );
}

function Absent({ session, isRunning }: { session: string; isRunning: boolean }): VNode {
  if (isRunning && session.startsWith("http:"))
    return <Empty title="Say something">The session begins with your first message. /help lists the commands.</Empty>;
  const name = `http:${session}`;
  return (
    <Empty title="There is no such session">
      A name begins with its channel and a colon, and what follows may have more colons.{" "}
      {isRunning && <a href={linkTo("session", { name })}>Start {name}</a>}
    </Empty>
  );
}
