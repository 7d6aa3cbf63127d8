import type { VNode } from "preact";
import type { Live } from "../../live.ts";
import { call, useAction } from "../api.ts";
import { moment } from "../format.ts";
import { Notice } from "../parts/states.tsx";
import type { Outbox } from "./outbox.ts";
import type { SessionView } from "./view.ts";

const ACTS = {
  stop: ["Stop", "Stopping…"],
  takeover: ["Take over", "Taking over…"],
  release: ["Hand back", "Handing back…"],
} as const;

/** An idle session has progress while a background call runs. */
export function isBusy(live: Live | undefined): boolean {
  return live?.status === "working" || live?.progress !== undefined;
}

/** What the operator can do to a session of any channel. Each button says so until the session has taken its act in. */
export function Controls({ view, outbox }: { view: SessionView; outbox: Outbox }): VNode {
  const { session, live, isRunning } = view;
  const { run, problem } = useAction();
  const button = (kind: keyof typeof ACTS): VNode => {
    const isUnderWay = outbox.has(kind) || (kind === "stop" && live?.progress === "stopping");
    async function act(): Promise<void> {
      const { id } = await (kind === "stop" ? call("stop", { session }) : call("stepIn", { session, kind }));
      outbox.add({ id, kind });
    }
    return (
      <button
        type="button"
        class={kind === "stop" ? "button danger" : "button"}
        aria-disabled={isUnderWay}
        aria-live="polite"
        onClick={() => isUnderWay || run(act)}
      >
        {ACTS[kind][isUnderWay ? 1 : 0]}
      </button>
    );
  };
  const { takeover, status, waitingFor } = live ?? {};
  const canStop = !takeover?.hasCome && (isBusy(live) || (status === "waiting" && waitingFor !== "human"));
  const hasPerson = isRunning && !session.startsWith("sub_agent:");
  return (
    <>
      {canStop && button("stop")}
      {hasPerson && button(takeover?.hasCome ? "release" : "takeover")}
      {takeover !== undefined && (
        <Notice tone="warn">
          {takeover.hasCome
            ? `A person has this session, and the model is silent. With no answer, it goes back on ${moment(takeover.untilMs)}.`
            : `The agent has called for a person, and waits until ${moment(takeover.untilMs)}.`}
        </Notice>
      )}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
    </>
  );
}
