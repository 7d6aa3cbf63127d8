import type { VNode } from "preact";
import { personName } from "../../../shared/inspect/names.ts";
import type { Hit } from "../../../shared/inspect/search.ts";
import type { SessionSummary } from "../../../shared/inspect/sessions.ts";
import { compact, dollars, whole } from "./format.ts";
import { SessionName, Status, When } from "./parts/labels.tsx";
import { linkTo } from "./place.ts";

export function SessionTable({ sessions }: { sessions: (SessionSummary & { hits?: Hit[] })[] }): VNode {
  const isPriced = sessions.some((session) => session.dollars !== undefined);
  return (
    <table class="card rows">
      <thead>
        <tr>
          <th>Session</th>
          <th>Status</th>
          <th>People</th>
          <th class="number">Steps</th>
          <th class="number">Tokens</th>
          {isPriced && <th class="number">Cost</th>}
          <th class="number">Last active</th>
        </tr>
      </thead>
      <tbody>
        {sessions.map((session) => (
          <tr key={session.name}>
            <th scope="row">
              <a href={linkTo("session", { name: session.name })}>
                <SessionName name={session.name} />
              </a>
              {(session.progress ?? session.note) !== undefined && (
                <small>{[session.progress, session.note].filter(Boolean).join(", ")}</small>
              )}
              {session.hits?.map(({ seq, who, atMs, excerpt: [before, match, after] }) => (
                <a class="hit" href={linkTo("session", { name: session.name, said: seq + 1 })}>
                  <small>
                    <bdi>{who}</bdi>, <When atMs={atMs} />
                  </small>
                  <bdi>
                    {before}
                    <mark>{match}</mark>
                    {after}
                  </bdi>
                </a>
              ))}
            </th>
            <td>
              <Status of={session.status} />
            </td>
            <td class="people">
              {session.people.map((person) => (
                <a key={person} href={linkTo("sessions", { person })}>
                  {personName(person)}
                </a>
              ))}
            </td>
            <td class="number" data-unit={session.steps === 1 ? "step" : "steps"}>
              {whole(session.steps)}
            </td>
            <td class="number" data-unit="tokens" title={whole(session.tokens)}>
              {compact(session.tokens)}
            </td>
            {isPriced && <td class="number">{session.dollars === undefined ? "–" : dollars(session.dollars)}</td>}
            <td class="number muted">{session.lastAtMs > 0 && <When atMs={session.lastAtMs} />}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
