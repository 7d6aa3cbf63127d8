import type { Place } from "../place.ts";

/** What the panes of one session share. */
export interface SessionView {
  session: string;
  /** `pane` is the one that a narrow screen shows, `prompt` a request's address, and `said` and `turns` are cursors. */
  params: Place["params"];
  /** How many records the log has. When that changes, so may anything read from it. */
  steps: number;
  /** A link to this place, with some of its params changed. */
  link(changes: Place["params"]): string;
}
