import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { personName } from "../../../shared/inspect/names.ts";
import { call, useAction, useQuery } from "./api.ts";
import type { Overview } from "./app.tsx";
import { Heading } from "./parts/heading.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";
import { linkTo, type Place } from "./place.ts";
import { filtersIn, Results, SearchForm } from "./search.tsx";
import { SessionTable } from "./session-table.tsx";

export function Sessions({ params, overview }: { params: Place["params"]; overview: Overview }): VNode {
  const filters = filtersIn(params);
  const { person, ...others } = filters;
  const [searches, setSearches] = useState(0);
  const { run, problem } = useAction();

  /** A name with a colon is whole if it begins with a channel, or if there is such a session. Any other is an http id. */
  async function open(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const name = String(new FormData(event.target as HTMLFormElement).get("name")).trim();
    if (name === "") return;
    await run(async () => {
      const isWhole =
        overview.channels.some((channel) => name.startsWith(`${channel}:`)) ||
        (name.includes(":") && (await call("summary", { session: name })).summary !== undefined);
      location.hash = linkTo("session", { name: isWhole ? name : `http:${name}` });
    });
  }
  function startChat(): void {
    location.hash = linkTo("session", { name: `http:console-${crypto.randomUUID().slice(0, 6)}` });
  }

  return (
    <div class="page">
      <div class="page-head">
        <Heading title={person === undefined ? "Sessions" : `Sessions of ${personName(person)}`} />
        <form onSubmit={open}>
          <input name="name" aria-label="Open a session by name" placeholder="Open by name, as in http:ops" />
        </form>
        {overview.isRunning && (
          <button type="button" class="button primary" onClick={startChat}>
            New chat
          </button>
        )}
      </div>
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
      <SearchForm filters={filters} channels={overview.channels} onAgain={() => setSearches(searches + 1)} />
      {Object.keys(others).length > 0 ? (
        <>
          <Results key={JSON.stringify([filters, searches])} filters={filters} />
          <nav class="pager" aria-label="Pages">
            <a href={linkTo("sessions")}>All sessions</a>
          </nav>
        </>
      ) : (
        <Pages after={params.after} person={person} isOnStage={overview.stage !== undefined} />
      )}
    </div>
  );
}

function Pages({ after, person, isOnStage }: { after?: string; person?: string; isOnStage: boolean }): VNode {
  // Ordering a day reads each of its sessions, so a long list is asked for less often.
  const query = useQuery(
    "sessions",
    { after, person },
    { everyMs: (page) => (isOnStage ? 30_000 : page?.next ? 10_000 : 3000) },
  );
  return (
    <>
      <Loaded query={query}>
        {({ sessions, next }) =>
          sessions.length > 0 ? (
            <SessionTable sessions={sessions} />
          ) : (
            <Empty title={after || next || person ? "No sessions here" : "No sessions yet"}>
              A session begins with its first message, from a chat, a schedule or this console.
            </Empty>
          )
        }
      </Loaded>
      {query.data?.isRough && (
        <small>This day has so many sessions that they are paged by when each first wrote on it.</small>
      )}
      <nav class="pager" aria-label="Pages">
        {person !== undefined && <a href={linkTo("sessions")}>Everyone's sessions</a>}
        {after !== undefined && <a href={linkTo("sessions", { person })}>First page</a>}
        {query.data?.next !== undefined && (
          <a href={linkTo("sessions", { person, after: query.data.next })}>Next page</a>
        )}
      </nav>
    </>
  );
}
