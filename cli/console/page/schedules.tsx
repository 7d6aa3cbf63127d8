import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Listed } from "../../../shared/runtime/schedules/listing.ts";
import { call, useAction, useQuery } from "./api.ts";
import { moment } from "./format.ts";
import { Heading } from "./parts/heading.tsx";
import { Status, When } from "./parts/labels.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";

export function Schedules(): VNode {
  const query = useQuery("schedules", {}, { everyMs: () => 15_000 });
  return (
    <div class="page">
      <div class="page-head">
        <Heading title="Schedules" />
      </div>
      <Loaded query={query}>
        {(schedules) =>
          schedules.length > 0 ? (
            schedules.map((schedule) => <Schedule key={schedule.id} schedule={schedule} refresh={query.refresh} />)
          ) : (
            <Empty title="Nothing is scheduled">
              The agent's heartbeats appear here, and so do the reminders that people set.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

interface Props {
  schedule: Listed;
  refresh(): void;
}

function Schedule({ schedule, refresh }: Props): VNode {
  const { kind, name, state, repeats, timezone, to, text, nextAtMs, history } = schedule;
  const { beat, runs } = history;
  const last = runs.at(-1);
  return (
    <article class="card schedule" aria-label={name}>
      <div>
        <header>
          <h2>{name}</h2>
          <span class="tag">{kind}</span>
          <Status of={state} />
        </header>
        <p class="schedule-text">{text}</p>
        <small>
          {repeats}
          {repeats.startsWith("cron") && ` in ${timezone}`}, to <bdi>{to}</bdi>
        </small>
      </div>
      <dl>
        <dt>Next run</dt>
        <dd>
          {nextAtMs !== undefined ? <When atMs={nextAtMs} /> : state === "paused" ? "Paused" : "Not known yet"}
          {nextAtMs !== undefined && <small>{moment(nextAtMs)}</small>}
          {nextAtMs !== undefined && timeIn(timezone, nextAtMs) !== timeIn(undefined, nextAtMs) && (
            <small>
              {timeIn(timezone, nextAtMs)} in {timezone}
            </small>
          )}
          {state === "paused" && <small>It failed repeatedly.</small>}
        </dd>
      </dl>
      <dl>
        <dt>Last run</dt>
        <dd>
          {last === undefined ? "None yet" : <When atMs={last.atMs} />}
          {beat !== undefined && beat.id !== last?.id && (
            <small>
              Checked <When atMs={beat.atMs} />, with no change
            </small>
          )}
        </dd>
      </dl>
      {runs.length > 0 && (
        <ol class="runs" aria-label="Latest runs, newest first">
          {runs.toReversed().map(({ id, atMs, outcome = "working", delivery, problem }) => (
            <li key={id}>
              <Status of={delivery === "failed" ? "failed" : outcome} />
              <span class="muted">{moment(atMs)}</span>
              {delivery === "failed" && <span>Its reply was not delivered.</span>}
              {problem !== undefined && <span>{problem}</span>}
            </li>
          ))}
        </ol>
      )}
      {(kind === "reminder" || state !== "active") && <Actions schedule={schedule} refresh={refresh} />}
    </article>
  );
}

function Actions({ schedule: { kind, name, state }, refresh }: Props): VNode {
  const { run, problem } = useAction();
  const [isAsking, setAsking] = useState(false);
  const change = (what: "cancelReminder" | "resumeSchedule") => () => run(() => call(what, { name })).then(refresh);
  return (
    <div class="schedule-actions">
      {state !== "active" && (
        <button type="button" class="button" onClick={change("resumeSchedule")}>
          Resume
        </button>
      )}
      {kind === "reminder" && (
        <button type="button" class="button" onClick={() => setAsking(!isAsking)}>
          {isAsking ? "Keep it" : "Cancel reminder"}
        </button>
      )}
      {isAsking && (
        <button type="button" class="button danger" onClick={change("cancelReminder")}>
          Cancel it for good
        </button>
      )}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
    </div>
  );
}

/** Without a zone, in the browser's. */
function timeIn(timeZone: string | undefined, atMs: number): string {
  return new Date(atMs).toLocaleString("en-GB", { weekday: "short", hour: "2-digit", minute: "2-digit", timeZone });
}
