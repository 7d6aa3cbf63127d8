import type { VNode } from "preact";
import type { Span, TimelineTurn } from "../../../../shared/inspect/timeline.ts";
import { useQuery } from "../api.ts";
import { compact, duration, moment, percent } from "../format.ts";
import { Fold } from "../parts/fold.tsx";
import { personName, SessionName, Status } from "../parts/labels.tsx";
import { Empty, Loaded, Notice } from "../parts/states.tsx";
import { linkTo } from "../place.ts";
import { Output } from "./output.tsx";
import { describeSpan } from "./spans.ts";
import type { SessionView } from "./view.ts";

export function Timeline({ view }: { view: SessionView }): VNode {
  const { session, params, steps, link } = view;
  const query = useQuery("timeline", { session, before: params.turns }, { version: steps, isOff: steps === 0 });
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
                turns
                  .toReversed()
                  .map((turn) => <Turn key={turn.id} view={view} turn={turn} isNewest={turn === newest} />),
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
  const endMs = outcome === "running" || outcome === "waiting" ? Math.max(turn.endMs, Date.now()) : turn.endMs;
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
  const isChosen = spans.some((span) => span.kind === "model" && span.address && span.address === view.params.prompt);
  return (
    <Fold class="turn" summary={summary} startsOpen={isNewest || isChosen}>
      {() => (
        <ol class="waterfall">
          {spans.map((span) => (
            <li key={span.id}>
              <Row view={view} span={span} startMs={startMs} endMs={endMs} />
            </li>
          ))}
        </ol>
      )}
    </Fold>
  );
}

/** A model request leads to its prompt. Anything else opens in place. */
function Row({ view, span, startMs, endMs }: { view: SessionView; span: Span; startMs: number; endMs: number }): VNode {
  const { title, note, isFailure, details } = describeSpan(span);
  const [offsetMs, lengthMs] = [span.startMs - startMs, (span.endMs ?? endMs) - span.startMs];
  const bar = { left: percent(offsetMs, endMs - startMs), width: percent(lengthMs, endMs - startMs) };
  const cells = (
    <span class="span" data-kind={isFailure ? "failure" : span.kind} data-open={span.endMs === undefined}>
      <span class="span-title">
        {span.calledBy !== undefined && <span title="Called by code">↳ </span>}
        {title} <span class="muted">{note}</span>
      </span>
      <span class="track">
        <i style={bar} />
      </span>
      <span class="number muted">{span.endMs === undefined ? "open" : lengthMs > 0 ? duration(lengthMs) : "–"}</span>
    </span>
  );
  if (span.kind === "model" && span.address !== undefined) {
    const isChosen = span.address === view.params.prompt;
    return (
      <a id={`request-${span.address}`} href={view.link({ prompt: span.address })} aria-current={isChosen}>
        {cells}
      </a>
    );
  }
  return (
    <Fold summary={cells}>
      {() => (
        <div class="span-details">
          <dl>
            {Object.entries({ Began: moment(span.startMs), ...details }).map(
              ([name, text]) => text && [<dt>{name}</dt>, <dd>{text}</dd>],
            )}
          </dl>
          {span.kind === "wait" && span.session !== undefined && (
            <a href={linkTo("session", { name: span.session })}>
              <SessionName name={span.session} />
            </a>
          )}
          {span.kind === "tool" && span.hasOutput && <Output session={view.session} callId={span.callId} />}
        </div>
      )}
    </Fold>
  );
}
