import { CallClaim } from "../drive/claims.ts";
import { type Input, type Message, textOf } from "../session/input.ts";
import { callsIn } from "../session/state.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { settle } from "./settle.ts";
import { advance, join, say } from "./turn.ts";

/** Drafts what an input changes, which is nothing if it has been admitted before. */
export async function admit(ctx: StepContext, draft: Draft, input: Input): Promise<void> {
  if (input.kind === "outcome") {
    if (!callsIn(draft.state, "running").some((call) => call.id === input.id)) return;
    await settle(ctx, draft, input.id, input.outcome);
  } else {
    if (draft.committed.seen.has(input.id)) return;
    const command = textOf(input).trim().toLowerCase();
    if (command === "/stop" || command === "/new") await stop(ctx, draft, input, command === "/new");
    else draft.add({ kind: "received", message: input });
  }
  advance(ctx, draft);
}

async function stop(ctx: StepContext, draft: Draft, message: Message, clear: boolean): Promise<void> {
  draft.add({ kind: "commanded", message });
  const { turn } = draft.state;
  if (turn === undefined) {
    if (clear) draft.add({ kind: "cleared" });
    say(ctx, draft, message.replyTo, clear ? NOTICES.cleared : NOTICES.nothingToStop);
    return;
  }
  // What was said before the command is stopped with the turn, and does not start another.
  join(draft, draft.state.waiting);
  draft.add({ kind: "stopping", clear });
  // The claims are taken before the commit, so by the time anyone can see the command, no call can begin.
  const cancelled = callsIn(draft.state, "running").map(async ({ id }) => ({
    id,
    claim: await new CallClaim(ctx.ports, draft.ref, id).cancel(),
  }));
  for (const { id, claim } of await Promise.all(cancelled)) {
    if (claim.state === "done") await settle(ctx, draft, id, claim.outcome);
  }
}
