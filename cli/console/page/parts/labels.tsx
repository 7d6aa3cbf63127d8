import type { VNode } from "preact";
import type { Sender } from "../../../../shared/engine/input.ts";
import { BY_OPERATOR, nameOf, withMarksShown } from "../../../../shared/inspect/names.ts";
import { fromNow, moment } from "../format.ts";

const TONES: Readonly<Record<string, string>> = {
  working: "busy",
  running: "busy",
  active: "good",
  answered: "good",
  approved: "good",
  pending: "warn",
  waiting: "warn",
  paused: "warn",
  "backing-off": "warn",
  damaged: "bad",
  failed: "bad",
  denied: "bad",
};

/** Its word carries the meaning, and its colour only repeats that. */
export function Status({ of }: { of: string }): VNode {
  return (
    <span class="status" data-tone={TONES[of] ?? "plain"}>
      {of.replaceAll("-", " ")}
    </span>
  );
}

export function When({ atMs }: { atMs: number }): VNode {
  return (
    <time dateTime={new Date(atMs).toISOString()} title={moment(atMs)}>
      {fromNow(atMs)}
    </time>
  );
}

/** With its channel set back. `bdi` keeps right-to-left text in a name from reordering its neighbours. */
export function SessionName({ name }: { name: string }): VNode {
  const colon = name.indexOf(":") + 1;
  return (
    <span class="session-name">
      <span class="muted">{name.slice(0, colon)}</span>
      <bdi>{withMarksShown(name.slice(colon))}</bdi>
    </span>
  );
}

/** By the name that their platform gives, where there is one. */
export function senderName(sender: Sender): string {
  return sender.name && sender.name !== BY_OPERATOR ? withMarksShown(sender.name) : nameOf(sender);
}
