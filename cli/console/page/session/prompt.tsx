import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { PromptView, Segment, Source } from "../../../../shared/inspect/prompt.ts";
import { useQuery } from "../api.ts";
import { compact, count, duration, percent, whole } from "../format.ts";
import { Fold } from "../parts/fold.tsx";
import { Loaded, Notice } from "../parts/states.tsx";
import { Output } from "./output.tsx";
import { PURPOSES } from "./spans.ts";
import type { SessionView } from "./view.ts";

/** In the order of the bar. Sources that are alike share a hue, and their names tell them apart. */
const SOURCES: Record<Source, { name: string; hue: number }> = {
  "tool-definition": { name: "Tool definition", hue: 6 },
  instructions: { name: "Instructions", hue: 2 },
  guidance: { name: "Wakeloop's wording", hue: 7 },
  section: { name: "Tool's section", hue: 4 },
  summary: { name: "Summary", hue: 3 },
  history: { name: "History", hue: 3 },
  input: { name: "Input", hue: 0 },
  "tool-call": { name: "Tool call", hue: 1 },
  "tool-result": { name: "Tool result", hue: 1 },
  notes: { name: "Notes on chunks", hue: 5 },
  batch: { name: "Batch of chunks", hue: 5 },
};

/** A longer segment starts closed, so that the shape of the whole can be seen. */
const OPEN_CHARS_MAX = 1200;

export function Prompt({ view, address }: { view: SessionView; address: string }): VNode {
  const query = useQuery("prompt", { session: view.session, address });
  const title = useRef<HTMLHeadingElement>(null);
  useEffect(() => title.current?.focus(), []);

  function close(): void {
    // The timeline may be hidden until the page has followed the address.
    const refocus = (): void => document.getElementById(`request-${address}`)?.focus();
    addEventListener("hashchange", () => requestAnimationFrame(refocus), { once: true });
    location.hash = view.link({ prompt: undefined, pane: "timeline" });
  }

  return (
    <section class="pane prompt" aria-labelledby="prompt-title" onKeyDown={({ key }) => key === "Escape" && close()}>
      <header>
        <h2 id="prompt-title" ref={title} tabIndex={-1}>
          Prompt of step {address}
        </h2>
        <button type="button" class="button quiet" onClick={close}>
          Close
        </button>
      </header>
      <div class="pane-body">
        <Loaded query={query}>
          {(prompt) => (
            <>
              {prompt.warning !== undefined && <Notice tone="warn">{prompt.warning}</Notice>}
              {prompt.failure !== undefined && <Notice tone="warn">This request failed: {prompt.failure}</Notice>}
              <WindowUse {...prompt} />
              <ol class="segments">
                {prompt.segments.map((segment) => (
                  <Part session={view.session} segment={segment} />
                ))}
              </ol>
            </>
          )}
        </Loaded>
      </div>
    </section>
  );
}

function WindowUse(prompt: PromptView): VNode {
  const { segments, windowTokens, promptTokensMax, estimatedTokens, usage, isEstimate, isExact } = prompt;
  const shares = Object.entries(SOURCES).flatMap(([source, look]) => {
    const own = segments.filter((segment) => segment.source === source);
    return own.length === 0 ? [] : { ...look, tokens: own.reduce((total, { tokens }) => total + tokens, 0) };
  });
  const used = `About ${whole(estimatedTokens)} of ${whole(windowTokens)} tokens`;
  const facts = [
    PURPOSES[prompt.purpose],
    duration(prompt.durationMs),
    usage && !isEstimate && `${whole(usage.inputTokens)} in, ${whole(usage.outputTokens)} out, by the provider's count`,
    isExact && "matches the request",
  ];
  return (
    <div class="window">
      <p>
        <strong>{used}</strong>
        <span class="muted">{Math.round((100 * estimatedTokens) / windowTokens)}% of the window</span>
      </p>
      <div class="window-bar" role="img" aria-label={used}>
        {shares.map(({ name, hue, tokens }) => (
          <i key={name} data-hue={hue} style={{ width: percent(tokens, windowTokens) }} />
        ))}
        <b style={{ left: percent(promptTokensMax, windowTokens) }} title="The rest is kept free for the answer" />
      </div>
      <ul class="legend">
        {shares.map(({ name, hue, tokens }) => (
          <li key={name} class="swatch" data-hue={hue}>
            {name} <span class="muted">{compact(tokens)}</span>
          </li>
        ))}
      </ul>
      <small>{facts.filter(Boolean).join(" · ")}</small>
    </div>
  );
}

function Part({ session, segment }: { session: string; segment: Segment }): VNode {
  const { source, role, message, text, tokens, tool, position, callId, images, isPast, isCollapsed } = segment;
  const notes = [
    tool,
    position,
    ["system", "user", "assistant", "reasoning"].includes(role) && role,
    isPast && "earlier turn",
    isCollapsed && "collapsed",
    images && count(images.length, "image"),
  ];
  const summary = (
    <>
      <strong>{SOURCES[source].name}</strong>
      <span class="segment-notes">{notes.filter(Boolean).join(" · ")}</span>
      <span class="number">{count(tokens, "token")}</span>
    </>
  );
  return (
    <li data-hue={SOURCES[source].hue} data-message={message} data-role={role}>
      <Fold summary={summary} startsOpen={role !== "definition" && text.length <= OPEN_CHARS_MAX}>
        {() => <pre>{text}</pre>}
      </Fold>
      {callId !== undefined && (isCollapsed || source === "notes") && <Output session={session} callId={callId} />}
    </li>
  );
}
