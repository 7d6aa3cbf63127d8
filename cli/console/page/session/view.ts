import type { Live } from "../../live.ts";
import type { Place } from "../place.ts";

/** What the panes of one session share. */
export interface SessionView {
  session: string;
  /** `pane` is the one that a narrow screen shows, `prompt` a request's address, and `said` and `turns` are cursors. */
  params: Place["params"];
  /** How many records the log has. When that changes, so may anything read from it. */
  steps: number;
  /** Missing if the log cannot be folded. */
  live: Live | undefined;
  isRunning: boolean;
  /** How long to leave between two looks at something that is under way. */
  pollMs: number;
  /** A link to this place, with some of its params changed. */
  link(changes: Place["params"]): string;
}
