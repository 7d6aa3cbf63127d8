import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { personName } from "../../../../shared/inspect/names.ts";
import type { Live } from "../../live.ts";
import { useQuery } from "../api.ts";
import type { Overview } from "../app.tsx";
import { compact, count, dollars } from "../format.ts";
import { Choice } from "../parts/choice.tsx";
import { Heading } from "../parts/heading.tsx";
import { SessionName, Status } from "../parts/labels.tsx";
import { Loaded } from "../parts/states.tsx";
import { linkTo, type Place } from "../place.ts";
import { Chat } from "./chat.tsx";
import { Controls, isBusy } from "./controls.tsx";
import { useOutbox } from "./outbox.ts";
import { Prompt } from "./prompt.tsx";
import { Timeline } from "./timeline.tsx";
import type { SessionView } from "./view.ts";

export function Session(props: { name: string; params: Place["params"]; overview: Overview }): VNode {
  const { name: session, params, overview } = props;
  const outbox = useOutbox(session);
  const { isRunning } = overview;
  const pollMs = overview.stage ? 750 : 250;
  const canMove = isRunning && !overview.isPaused;
  const everyMs = (live?: Live): number => pollMs * (canMove && isBusy(live) ? 1 : 6);
  const awaiting = outbox.sent.map(({ id }) => id);
  const query = useQuery("live", { session }, { everyMs, version: awaiting.join(), hints: { awaiting } });
  const live = query.data;
  // A log that cannot be folded may still be read, up to the damage and past it.
  const steps = live?.steps ?? (query.problem === undefined ? undefined : -1);
  const summary = useQuery("summary", { session }, { version: steps }).data?.summary;
  useEffect(() => {
    if (live?.meant !== undefined) location.replace(linkTo("session", { ...params, name: live.meant }));
  }, [live?.meant]);

  const link: SessionView["link"] = (changes) => linkTo("session", { ...params, ...changes });
  const view = steps === undefined ? undefined : { session, params, steps, live, isRunning, pollMs, link };
  const pane = params.prompt !== undefined ? "prompt" : params.pane === "timeline" ? "timeline" : "chat";
  const facts = summary && [
    summary.note,
    summary.people.map(personName).join(", "),
    count(summary.steps, "step"),
    `${compact(summary.tokens)} tokens`,
    summary.dollars !== undefined && dollars(summary.dollars),
  ];
  const isAbsent = live?.steps === 0 && live.status === "idle";
  const status = summary?.status === "paused" || live === undefined ? summary?.status : live.status;

  return (
    <div class="session" data-pane={pane}>
      <div class="session-head">
        <Heading title={session}>
          <SessionName name={session} />
        </Heading>
        <span role="status">{status !== undefined && !isAbsent && <Status of={status} />}</span>
        <small>{facts?.filter(Boolean).join(" · ")}</small>
        {summary?.parent !== undefined && <a href={linkTo("session", { name: summary.parent })}>Parent session</a>}
        {view !== undefined && view.steps > 0 && <Controls view={view} outbox={outbox} />}
        <Choice
          label="Panes"
          options={[
            { text: "Chat", href: link({ pane: undefined, prompt: undefined }), isCurrent: pane === "chat" },
            { text: "Timeline", href: link({ pane: "timeline", prompt: undefined }), isCurrent: pane !== "chat" },
          ]}
        />
      </div>
      <Loaded query={query}>{() => null}</Loaded>
      {view !== undefined && (
        <div class="panes">
          <Chat view={view} outbox={outbox} />
          <Timeline view={view} />
          {params.prompt !== undefined && <Prompt key={params.prompt} view={view} address={params.prompt} />}
        </div>
      )}
    </div>
  );
}
