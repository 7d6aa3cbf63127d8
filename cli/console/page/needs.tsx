import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { personName } from "../../../shared/inspect/names.ts";
import type { Need } from "../../../shared/inspect/needs.ts";
import { call, type Output, type Query, useAction } from "./api.ts";
import { count, whole } from "./format.ts";
import { Heading } from "./parts/heading.tsx";
import { useKept } from "./parts/hooks.ts";
import { SessionName, When } from "./parts/labels.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";
import { linkTo } from "./place.ts";

type Listing = Output<"needs">;
type Props<Kind extends Need["kind"]> = { need: Extract<Need, { kind: Kind }>; refresh(): void };

/** Dead letters count as one, since one press deals with them all. */
export function countOf({ needs, more, dead }: Listing): number {
  return needs.length + more + Math.sign(dead.count);
}

export function Needs({ query, isRunning }: { query: Query<Listing>; isRunning: boolean }): VNode {
  useEffect(() => void query.refresh(), []);
  return (
    <div class="page needs">
      <div class="page-head">
        <Heading title="Needs you" />
      </div>
      {!isRunning && <Notice tone="plain">The agent is not running. What you answer counts at its next start.</Notice>}
      <Loaded query={query}>{(listing) => <List listing={listing} refresh={query.refresh} />}</Loaded>
    </div>
  );
}

function List({ listing, refresh }: { listing: Listing; refresh(): void }): VNode {
  const { needs, more, dead, isCatchingUp } = listing;
  const { run, problem } = useAction();
  const [redriven, setRedriven] = useState<Output<"redrive">>();
  const failures = needs.filter((need) => need.kind === "failure");
  const act = (change: () => Promise<unknown>) => () => run(change).then(refresh);
  return (
    <>
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      {dead.problem !== undefined && <Notice tone="warn">Dead letters could not be counted. {dead.problem}</Notice>}
      {isCatchingUp && <Notice tone="plain">Older sessions are still being looked through.</Notice>}
      {redriven && (
        <Notice tone={redriven.left > 0 ? "warn" : "plain"}>
          {count(redriven.returned, "dead letter")} went back to the queues.
          {redriven.left > 0 &&
            ` ${whole(redriven.left)} cannot be read by this release. "wakeloop redrive" says where.`}
        </Notice>
      )}
      {countOf(listing) === 0 && (
        <Empty title="Nothing needs you">Approvals, handoffs, failed turns and dead letters appear here.</Empty>
      )}
      {dead.count > 0 && (
        <Card tone="bad" kind="Dead letters" title={`${count(dead.count, "message")} could not be handled`}>
          <p class="muted">The sweep returns them every 15 minutes, for a day. Mend the cause, and return them now.</p>
          <footer>
            <button type="button" class="button primary" onClick={act(() => call("redrive", {}).then(setRedriven))}>
              Redrive
            </button>
          </footer>
        </Card>
      )}
      {needs.map((need) => {
        if (need.kind === "approval") return <Approval key={need.id} need={need} refresh={refresh} />;
        if (need.kind === "handoff") return <Handoff key={need.id} need={need} refresh={refresh} />;
        return <Failure key={need.id} need={need} refresh={refresh} />;
      })}
      <div class="pager">
        {more > 0 && <span class="muted">{whole(more)} more will show as these are dealt with.</span>}
        {failures.length > 1 && (
          <button
            type="button"
            class="button"
            onClick={act(() => call("dismissFailures", { upToMs: Math.max(...failures.map(({ atMs }) => atMs)) }))}
          >
            Dismiss all failures
          </button>
        )}
      </div>
    </>
  );
}

function Card(props: { tone: string; kind: string; title: string; need?: Need; children: ComponentChildren }): VNode {
  const { tone, kind, title, need, children } = props;
  const card = useRef<HTMLElement>(null);
  // The card that had the keyboard's place goes once it is dealt with, and the place would go to the top of the page.
  useLayoutEffect(
    () => () => {
      const heir = card.current?.nextElementSibling?.closest("article") ?? document.querySelector("h1");
      if (card.current?.contains(document.activeElement)) heir?.focus();
    },
    [],
  );
  return (
    <article ref={card} class="card need" data-tone={tone} aria-label={`${kind}: ${title}`} tabIndex={-1}>
      <header>
        <span class="status">{kind}</span>
        <h2>
          <bdi>{title}</bdi>
        </h2>
        {need && (
          <small>
            <a href={linkTo("session", { name: need.session })}>
              <SessionName name={need.session} />
            </a>
            <When atMs={need.atMs} />
          </small>
        )}
      </header>
      {children}
    </article>
  );
}

function Approval({ need, refresh }: Props<"approval">): VNode {
  const { id, tool, input, reasons, asker, answerers, hasApprovers, untilMs } = need;
  const { run, problem } = useAction();
  const [chosen, choose] = useState<string>();
  const [sent, setSent] = useState<string>();
  const status = useRef<HTMLSpanElement>(null);
  const as = chosen ?? answerers[0]?.id;
  const answer = (isApproved: boolean) => async (): Promise<void> => {
    if (await run(() => call("answerNeed", { id, isApproved, as: as ?? "" }))) {
      status.current?.focus();
      setSent(isApproved ? "Approval" : "Denial");
    }
    refresh();
  };
  return (
    <Card tone="warn" kind="Approval" title={`${tool}, for ${personName(asker)}`} need={need}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: A long input scrolls, also by keyboard. */}
      <pre tabIndex={0}>{input}</pre>
      {reasons.map((reason) => (
        <Notice key={reason} tone="warn">
          {reason}
        </Notice>
      ))}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      <footer>
        {sent === undefined && as !== undefined && (
          <>
            <button type="button" class="button primary" onClick={answer(true)}>
              Approve
            </button>
            <button type="button" class="button danger" onClick={answer(false)}>
              Deny
            </button>
            {hasApprovers && (
              <label>
                On behalf of{" "}
                <select value={as} onChange={(event) => choose(event.currentTarget.value)}>
                  {answerers.map((each) => (
                    <option key={each.id} value={each.id}>
                      {each.name}
                    </option>
                  ))}
                </select>
              </label>
            )}
          </>
        )}
        <span ref={status} role="status" tabIndex={-1}>
          {sent !== undefined && `${sent} sent. It counts once the session takes it in.`}
          {as === undefined && "Its only approver is the one who asks, so nobody can answer it."}
        </span>
        <small>
          Expires <When atMs={untilMs} />
        </small>
      </footer>
    </Card>
  );
}

function Handoff({ need, refresh }: Props<"handoff">): VNode {
  const { session, person, reason, hasCome, messages, untilMs } = need;
  const { run, problem } = useAction();
  const [text, change] = useKept(`reply ${session}`, "");
  const [sent, setSent] = useState<string>();
  useEffect(() => setSent(undefined), [hasCome, JSON.stringify(messages)]);
  const act = (kind: "takeover" | "reply" | "release", told: string) => async (event: Event) => {
    event.preventDefault();
    if (!(await run(() => call("stepIn", { session, kind, text })))) return;
    if (kind === "reply") change((now) => (now.startsWith(text) ? now.slice(text.length) : now));
    setSent(told);
    refresh();
  };
  const title = `${personName(person)} ${hasCome ? "is being helped by a person" : "waits for a person"}`;
  return (
    <Card tone={hasCome ? "busy" : "warn"} kind={hasCome ? "Taken over" : "Handoff"} title={title} need={need}>
      {reason !== undefined && <p>{reason}</p>}
      <ol class="said" aria-label="Latest messages">
        {messages.map(({ isStaff, text: words }) => (
          <li data-staff={isStaff}>
            <small>{isStaff ? "Staff" : "They wrote"}</small>
            <p dir="auto">{words}</p>
          </li>
        ))}
      </ol>
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      <form onSubmit={act("reply", "Your answer is on its way.")}>
        <textarea
          aria-label={`Answer to ${personName(person)}`}
          placeholder="Answer in the agent's place"
          dir="auto"
          rows={2}
          value={text}
          onInput={({ currentTarget: { value } }) => change(() => value)}
        />
        <footer>
          <button type="submit" class="button primary">
            Send answer
          </button>
          {!hasCome && (
            <button type="button" class="button" onClick={act("takeover", "Taking over.")}>
              Take over
            </button>
          )}
          <button type="button" class="button" onClick={act("release", "Handing it back to the agent.")}>
            Release
          </button>
          <span role="status">{sent}</span>
          <small>
            Returns to the agent <When atMs={untilMs} />
          </small>
        </footer>
      </form>
    </Card>
  );
}

function Failure({ need, refresh }: Props<"failure">): VNode {
  const { id, session, seq, times, atMs } = need;
  const { run, problem } = useAction();
  const change = (made: () => Promise<unknown>) => () => run(made).then(refresh);
  return (
    <Card
      tone="bad"
      kind="Failed"
      title={times > 1 ? `${times} failures, and the latest was` : "A turn failed"}
      need={need}
    >
      <p>{need.problem}</p>
      {need.cause !== undefined && <p class="muted">The cause: {need.cause}</p>}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      <footer>
        <a class="button" href={linkTo("session", { name: session, pane: "timeline", turns: seq + 1 })}>
          Open the turn
        </a>
        <button type="button" class="button" onClick={change(() => call("stepIn", { session, kind: "takeover" }))}>
          Take over
        </button>
        <button type="button" class="button" onClick={change(() => call("dismissFailures", { id, upToMs: atMs }))}>
          Dismiss
        </button>
      </footer>
    </Card>
  );
}
