import type { VNode } from "preact";
import type { Listed } from "../../../shared/runtime/schedules/listing.ts";
import { useQuery } from "./api.ts";
import { moment } from "./format.ts";
import { Heading } from "./parts/heading.tsx";
import { Status, When } from "./parts/labels.tsx";
import { Empty, Loaded } from "./parts/states.tsx";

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
            schedules.map((schedule) => <Schedule key={schedule.id} {...schedule} />)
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

function Schedule({ kind, name, state, repeats, to, text, nextAtMs, history: { beat, runs } }: Listed): VNode {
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
          {repeats}, to <bdi>{to}</bdi>
        </small>
      </div>
      <dl>
        <dt>Next run</dt>
        <dd>
          {nextAtMs !== undefined ? <When atMs={nextAtMs} /> : state === "paused" ? "Paused" : "Not known yet"}
          {nextAtMs !== undefined && <small>{moment(nextAtMs)}</small>}
          {state === "paused" && (
            <small>
              It failed repeatedly. Run <code>wakeloop schedules --resume {name}</code>
            </small>
          )}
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
    </article>
  );
}
