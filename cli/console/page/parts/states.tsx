import type { ComponentChildren, VNode } from "preact";
import type { Query } from "../api.ts";

/** The three faces of a query: loading, failed, and its data. A failed refresh keeps the data that there was. */
export function Loaded<Data>(props: { query: Query<Data>; children(data: Data): ComponentChildren }): VNode {
  const { data, problem, refresh } = props.query;
  return (
    <>
      {problem !== undefined && <Failure problem={problem} onRetry={refresh} />}
      {data !== undefined && props.children(data)}
      {data === undefined && problem === undefined && (
        <div class="skeleton" role="status" aria-label="Loading">
          <i />
          <i />
          <i />
        </div>
      )}
    </>
  );
}

export function Notice(props: { tone: "bad" | "warn" | "plain"; children: ComponentChildren }): VNode {
  return (
    <div class="notice" data-tone={props.tone} role={props.tone === "bad" ? "alert" : "status"}>
      {props.children}
    </div>
  );
}

export function Empty(props: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <svg viewBox="0 0 32 32" aria-hidden="true">
        <path d="M27 16A11 11 0 1 1 16 5" />
        <circle cx="24" cy="8" r="2.4" />
      </svg>
      <p class="empty-title">{props.title}</p>
      <p>{props.children}</p>
    </div>
  );
}

export function Failure({ problem, onRetry }: { problem: string; onRetry(): void }): VNode {
  return (
    <Notice tone="bad">
      <span>{problem}</span>
      <button type="button" class="button" onClick={onRetry}>
        Try again
      </button>
    </Notice>
  );
}
