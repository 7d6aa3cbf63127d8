import { decide } from "../session/decide.ts";
import { advance } from "./advance.ts";
import { ask } from "./ask.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { read } from "./read.ts";
import { endTurn } from "./turn.ts";

/** The delivery that would be the third recorded attempt ends the turn instead. */
const ATTEMPTS_MAX = 3;

/** Drafts what a wake changes: one round of model calls, if one is due. */
export async function think(ctx: StepContext, draft: Draft, isRedelivery: boolean): Promise<void> {
  const next = decide(draft.state, ctx.ports.clock.now());
  if (next.kind !== "ask" && next.kind !== "read") return;

  if (draft.turn.preparingUntilMs !== undefined) draft.add({ kind: "prepared" });

  if (isRedelivery && draft.turn.attempts + 1 >= ATTEMPTS_MAX) {
    endTurn(ctx, draft, NOTICES.crashed);
  } else {
    if (isRedelivery) {
      // If this request is what kills the process, only a record written beforehand can count it.
      draft.add({ kind: "attempted" });
      await draft.commit();
    }
    await (next.kind === "ask" ? ask(ctx, draft) : read(ctx, draft, next.call));
  }
  await advance(ctx, draft);
}
