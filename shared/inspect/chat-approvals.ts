import { commandIn } from "../engine/commands.ts";
import type { Sender } from "../engine/input.ts";
import type { Event } from "../engine/record.ts";
import type { Numbered } from "./records.ts";

/** One call of a request for approval. */
export interface Asked {
  code: string;
  /** A request from another session has no number, and only its words name the tool. */
  number?: number;
  tool?: string;
  approvers?: string[];
  /** `open` also stands for one whose end is on a later page. `closed` is one that expired or was cancelled. */
  state: "open" | "approved" | "denied" | "closed";
  by?: Sender;
}

/** Who denied the call that this event settles, if anyone did. A denial is committed with its command. */
export function denierOf(event: Event, earlier: Event | undefined): Sender | undefined {
  if (event.kind !== "settled" || event.result.status !== "refused" || earlier?.kind !== "commanded") return undefined;
  const { message } = earlier;
  const isDenial =
    message.errand?.kind === "verdict" ? !message.errand.isApproved : commandIn(message)?.name === "deny";
  return isDenial ? message.sender : undefined;
}

/** What these records ask of the session's people, and what came of each. */
export function approvalsIn(records: readonly Numbered[]): Asked[] {
  const [all, tools]: [Asked[], Map<string, string>] = [[], new Map()];
  /** By the call's id or, for another session's request, by its code. */
  const latest = new Map<string, Asked>();
  const ask = (key: string, asked: Omit<Asked, "state">): void => {
    const open: Asked = { ...asked, state: "open" };
    latest.set(key, open);
    all.push(open);
  };
  const end = (key: string, state: Asked["state"], by?: Sender): void => {
    const asked = latest.get(key);
    if (asked !== undefined && asked.by === undefined) Object.assign(asked, { state }, by && { by });
  };
  for (const { events } of records) {
    let command: Event | undefined;
    for (const event of events) {
      if (event.kind === "commanded") command = event;
      else if (event.kind === "answered" || event.kind === "called")
        for (const { id, tool } of event.calls) tools.set(id, tool);
      else if (event.kind === "approval-asked") {
        const { code, number, approvers } = event.approval;
        ask(event.callId, { code, number, approvers, tool: tools.get(event.callId) });
      } else if (event.kind === "filed" && event.matter.topic === "approval")
        ask(event.matter.code, { code: event.matter.code, approvers: event.matter.approvers });
      else if (event.kind === "approved") end(event.callId, "approved", event.by);
      else if (event.kind === "unfiled") end(event.code, "closed");
      else if (event.kind === "posted" && event.post.errand?.kind === "verdict")
        end(event.post.errand.code, event.post.errand.isApproved ? "approved" : "denied", event.post.sender);
      else if (event.kind === "settled" || event.kind === "reissued") {
        const by = denierOf(event, command);
        end(event.callId, by ? "denied" : "closed", by);
        if (event.kind === "reissued") tools.set(event.call.id, event.call.tool);
      }
    }
  }
  return all;
}
