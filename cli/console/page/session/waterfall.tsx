import type { VNode } from "preact";
import type { Span, WaitSpan } from "../../../../shared/inspect/timeline.ts";
import { useQuery } from "../api.ts";
import { duration, moment, percent } from "../format.ts";
import { Fold } from "../parts/fold.tsx";
import { SessionName } from "../parts/labels.tsx";
import { Loaded } from "../parts/states.tsx";
import { linkTo } from "../place.ts";
import { Files } from "./files.tsx";
import { Output } from "./output.tsx";
import { type Branch, describeSpan, treeOf } from "./spans.ts";
import type { SessionView } from "./view.ts";

/** Whose spans they are, and the stretch of time that the bars are drawn on. */
export interface Frame {
  view: SessionView;
  session: string;
  startMs: number;
  endMs: number;
}

export function Waterfall({ frame, branches }: { frame: Frame; branches: Branch[] }): VNode {
  return (
    <ol class="waterfall">
      {branches.map(({ span, branches: under }) => (
        <li key={span.id}>
          <Row frame={frame} span={span} />
          {under.length > 0 && <Waterfall frame={frame} branches={under} />}
          {span.kind === "wait" && span.on === "sub-agent" && span.session !== undefined && (
            <Subagent frame={{ ...frame, session: span.session }} wait={span} />
          )}
        </li>
      ))}
    </ol>
  );
}

function Subagent({ frame, wait }: { frame: Frame; wait: WaitSpan }): VNode {
  const { session, view } = frame;
  const isOpen = wait.endMs === undefined;
  const query = useQuery(
    "timeline",
    { session },
    { version: wait.endMs, everyMs: () => (isOpen ? view.pollMs * 4 : undefined) },
  );
  // Its session begins a moment after its call.
  if (isOpen && query.data === undefined) return <small class="remark">Starting…</small>;
  return (
    <Loaded query={query}>
      {({ turns, earlier }) => (
        <>
          {earlier !== undefined && <small class="remark">Its earlier steps are in its own session.</small>}
          <Waterfall frame={frame} branches={treeOf(turns.flatMap(({ spans }) => spans))} />
        </>
      )}
    </Loaded>
  );
}

/** A model request leads to its prompt. Anything else opens in place. */
function Row({ frame: { view, session, startMs, endMs }, span }: { frame: Frame; span: Span }): VNode {
  const { title, note, isFailure, remarks = [], details } = describeSpan(span);
  const lengthMs = Math.max(0, (span.endMs ?? endMs) - span.startMs);
  const [fromMs, toMs] = [span.startMs, span.startMs + lengthMs].map(
    (atMs) => Math.min(Math.max(atMs, startMs), endMs) - startMs,
  ) as [number, number];
  const bar = { left: percent(fromMs, endMs - startMs), width: percent(toMs - fromMs, endMs - startMs) };
  const cells = (
    <span class="span" data-kind={isFailure ? "failure" : span.kind} data-open={span.endMs === undefined}>
      <span class="span-title" title={note}>
        {span.kind === "tool" && span.calledBy !== undefined && <span title="Called by code">↳ </span>}
        {title} <span class="muted">{note}</span>
      </span>
      <span class="track">
        <i style={bar} />
      </span>
      <span class="number muted">{lengthMs > 0 ? duration(lengthMs) : span.endMs === undefined ? "open" : "–"}</span>
    </span>
  );
  if (span.kind === "model" && span.endMs === undefined) return cells;
  if (span.kind === "model" && span.address !== undefined) {
    const { address: prompt } = span;
    if (session !== view.session) return <a href={linkTo("session", { name: session, prompt })}>{cells}</a>;
    return (
      <a id={`request-${prompt}`} href={view.link({ prompt })} aria-current={prompt === view.params.prompt}>
        {cells}
      </a>
    );
  }
  return (
    <>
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
            {span.kind === "notice" && span.files !== undefined && (
              <Files session={session} seq={Number.parseInt(span.id, 10)} files={span.files} />
            )}
            {span.kind === "tool" && span.hasOutput && <Output session={session} callId={span.callId} />}
          </div>
        )}
      </Fold>
      {remarks.map(({ text, tone = "plain" }) => (
        <small key={text} class="remark" data-tone={tone}>
          {text}
        </small>
      ))}
    </>
  );
}
