import type { Event } from "../../engine/record.ts";

/** What the step that took a call made of it. */
export interface Fate {
  wasAsked?: boolean;
  rewritten?: string;
  /** It never ran: because of its tool's name or its arguments, or for a cause such as a hook or a limit. */
  refusal?: "check" | "other";
}

const FAILED_CHECK = /^Error: (Invalid arguments for |There is no tool named |\S+ is not loaded)/;

/** By the calls' ids. A call is checked in the record that brings it, so one that fails there has not run. */
export function fatesIn(events: readonly Event[]): Map<string, Fate> {
  const fates = new Map<string, Fate>();
  const note = (callId: string, fate: Fate): unknown => fates.set(callId, { ...fates.get(callId), ...fate });
  for (const event of events) {
    if (event.kind === "approval-asked" || (event.kind === "parked" && event.parked.on === "approval"))
      note(event.callId, { wasAsked: true });
    if (event.kind === "hooked" && event.callId && event.rewritten) note(event.callId, { rewritten: event.rewritten });
    if (event.kind === "settled" && event.result.status !== "ok" && !fates.get(event.callId)?.wasAsked)
      note(event.callId, { refusal: FAILED_CHECK.test(event.result.passages[0]?.text ?? "") ? "check" : "other" });
  }
  return fates;
}
