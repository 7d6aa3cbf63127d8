import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { personName } from "../../../../shared/inspect/names.ts";
import type { Span, TimelineTurn } from "../../../../shared/inspect/timeline.ts";
import { useQuery } from "../api.ts";
import { compact, duration, moment } from "../format.ts";
import { Fold } from "../parts/fold.tsx";
import { useNow } from "../parts/hooks.ts";
import { Status } from "../parts/labels.tsx";
import { Empty, Loaded, Notice } from "../parts/states.tsx";
import { Copies } from "./copies.tsx";
import { treeOf } from "./spans.ts";
import type { SessionView } from "./view.ts";
import { Waterfall } from "./waterfall.tsx";

export function Timeline({ view }: { view: SessionView }): VNode {
  const { session, params, steps, link } = view;
  const query = useQuery("timeline", { session, before: params.turns }, { version: steps, isOff: steps === 0 });
  const underWay = useRequestUnderWay(view);
  return (
    <section class="pane timeline" aria-labelledby="timeline-title">
      <header>
        <h2 id="timeline-title">Timeline</h2>
        {query.data?.earlier !== undefined && <a href={link({ turns: query.data.earlier })}>Earlier turns</a>}
        {params.turns !== undefined && <a href={link({ turns: undefined })}>Latest turns</a>}
      </header>
      <div class="pane-body" key={params.turns}>
        {steps === 0 ? (
          <Empty title="No turns yet">Each model request, tool call and wait will be drawn here.</Empty>
        ) : (
          <Loaded query={query}>
            {({ turns, problems }) => {
              const newest = turns.findLast(({ cause }) => cause !== "command");
              return [
                problems.map(({ seq, message }) => (
                  <Notice key={seq} tone="warn">
                    Step {seq} is left out. {message}
                  </Notice>
                )),
                turns.toReversed().map((turn) => {
                  const isAsking = underWay && turn.id === view.live?.turn?.id && turn.outcome === "running";
                  const spans = isAsking ? [...turn.spans, underWay] : turn.spans;
                  return <Turn key={turn.id} view={view} turn={{ ...turn, spans }} isNewest={turn === newest} />;
                }),
              ];
            }}
          </Loaded>
        )}
      </div>
    </section>
  );
}

function Turn({ view, turn, isNewest }: { view: SessionView; turn: TimelineTurn; isNewest: boolean }): VNode {
  const { cause, causedBy, sender, request, outcome, error, beganEarlier, startMs, tokens, spans } = turn;
  const isOpen = outcome === "running" || outcome === "waiting";
  const nowMs = useNow(isOpen);
  const endMs = isOpen ? Math.max(turn.endMs, nowMs) : turn.endMs;
  const facts = [
    moment(startMs),
    cause === "trigger" && "trigger",
    causedBy ?? (cause === "message" && sender ? personName(sender.id) : cause),
    duration(endMs - startMs),
    tokens.inputTokens > 0 && `${compact(tokens.inputTokens + tokens.outputTokens)} tokens`,
    error,
    beganEarlier && "began on an earlier page",
  ];
  const summary = (
    <>
      <bdi class="turn-request">{request ?? (spans[0]?.kind === "notice" ? spans[0].text : "(no message)")}</bdi>
      <Status of={outcome} />
      <small>{facts.filter(Boolean).join(" · ")}</small>
    </>
  );
  const { session, params } = view;
  const isWhole = !["command", "unknown"].includes(cause) && !["continues", "unknown"].includes(outcome);
  const canCopy = isWhole && !isOpen && !session.startsWith("sub_agent:");
  const isChosen = spans.some((span) => span.kind === "model" && span.address && span.address === params.prompt);
  return (
    <Fold class="turn" summary={summary} startsOpen={isNewest || isChosen}>
      {() => (
        <>
          <Waterfall frame={{ view, session, startMs, endMs }} branches={treeOf(spans)} />
          {canCopy && <Copies session={session} turn={turn.id} isLatest={isNewest && params.turns === undefined} />}
        </>
      )}
    </Fold>
  );
}

/** The row for a model request that no record has yet. One whose start is not known counts from when it was first seen. */
function useRequestUnderWay({ live, isRunning, steps }: SessionView): Span | undefined {
  const asking = isRunning ? live?.asking : undefined;
  const seenAtMs = useMemo(() => Date.now(), [steps, asking === undefined]);
  const purpose = live?.reading ? "read" : "ask";
  return asking && { id: "under-way", kind: "model", purpose, role: "model", startMs: asking.sinceMs ?? seenAtMs };
}
