import type { VNode } from "preact";
import { call, type Output, type Query, useAction, useQuery } from "./api.ts";
import { whole } from "./format.ts";
import { countOf, Needs } from "./needs.tsx";
import { Heading } from "./parts/heading.tsx";
import { ReloadFailure } from "./parts/reload.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";
import { linkTo, type Place, usePlace } from "./place.ts";
import { Schedules } from "./schedules.tsx";
import { Session } from "./session/session.tsx";
import { Sessions } from "./sessions.tsx";
import { Usage } from "./usage.tsx";

export type Overview = Output<"overview">;

const TABS = [
  { text: "Needs you", views: ["needs"] },
  { text: "Sessions", views: ["sessions", "session"] },
  { text: "Schedules", views: ["schedules"] },
  { text: "Usage", views: ["usage"] },
] as const;

export function App(): VNode {
  const place = usePlace();
  const query = useQuery("overview", {}, { everyMs: () => 5000 });
  const { run, problem } = useAction();
  const overview = query.data;
  const needs = useQuery(
    "needs",
    {},
    { everyMs: () => (place.view === "needs" ? 1000 : 3000) * (overview?.stage ? 5 : 1) },
  );
  const needed = needs.data === undefined ? 0 : countOf(needs.data);
  const togglePause = (): unknown =>
    run(() => call("setPaused", { isPaused: !overview?.isPaused }).then(query.refresh));

  return (
    <>
      <header class="masthead">
        <div class="brand">
          <img src="/icon.svg" alt="" width={26} height={26} />
          <strong>{overview?.name ?? "Wakeloop"}</strong>
          {overview && <span class="tag">{overview.stage === undefined ? "local" : `AWS · ${overview.stage}`}</span>}
          {overview?.isDemo && <span class="tag">scripted demo model</span>}
        </div>
        <nav aria-label="Views">
          {TABS.map(({ text, views }) => (
            <a key={text} href={linkTo(views[0])} aria-current={views.some((view) => view === place.view) && "page"}>
              {text}
              {views[0] === "needs" && needed > 0 && <span class="badge">{whole(needed)}</span>}
            </a>
          ))}
        </nav>
        {overview && (
          <button type="button" class="switch" role="switch" aria-checked={overview.isPaused} onClick={togglePause}>
            Pause
          </button>
        )}
      </header>
      <main>
        {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
        {overview?.isPaused && (
          <Notice tone="warn">The agent is paused. It keeps its messages, and makes no model request.</Notice>
        )}
        <ReloadFailure problem={overview?.reloadProblem} />
        <Loaded query={query}>{(loaded) => <View place={place} overview={loaded} needs={needs} />}</Loaded>
      </main>
    </>
  );
}

function View(props: { place: Place; overview: Overview; needs: Query<Output<"needs">> }): VNode {
  const [{ view, params }, { overview, needs }] = [props.place, props];
  if (view === "needs") return <Needs query={needs} isRunning={overview.isRunning} />;
  if (view === "sessions") return <Sessions params={params} overview={overview} />;
  if (view === "schedules") return <Schedules />;
  if (view === "usage") return <Usage params={params} isOnStage={overview.stage !== undefined} />;
  if (view === "session" && params.name)
    return <Session key={params.name} name={params.name} params={params} overview={overview} />;
  return (
    <div class="page">
      <Heading title="Not found" />
      <Empty title="There is no such view">
        Go to <a href={linkTo("sessions")}>the sessions</a>.
      </Empty>
    </div>
  );
}
