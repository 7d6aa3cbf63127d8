import type { Agent } from "../../agent/define-agent.ts";
import type { Tool } from "../../agent/define-tool.ts";
import type { CallRequest, Event } from "../../engine/record.ts";
import { latestCalls, type SessionState } from "../../engine/state.ts";
import { isRequest } from "../records.ts";

/** Finds where a change to a tool's `untrusted` would have tainted the session otherwise than its log says. */
export class TaintTracker {
  readonly #agent: Agent;
  #hasDropped = false;

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  /** Whether the taint before these events came with the outcome of a call whose tool is no longer `untrusted`. */
  drops(state: SessionState, following: readonly Event[]): boolean {
    const next = following.find((event) => "callId" in event || isRequest(event) || event.kind === "answered");
    const [call, tool] = this.#callAndTool(state, next && "callId" in next ? next.callId : undefined);
    const isTrusted = call?.untrusted === true && tool !== undefined && !tool.untrusted;
    this.#hasDropped ||= isTrusted;
    return isTrusted;
  }

  /** Whether the event brings a result that is untrusted today, and for which the log may have no taint. */
  adds(state: SessionState, event: Event): boolean {
    if (event.kind !== "settled" && event.kind !== "reading-started") return false;
    const [call, tool] = this.#callAndTool(state, event.callId);
    const { status } = event.kind === "settled" ? event.result : event.reading;
    return status === "ok" && Boolean(tool?.untrusted) && (this.#hasDropped || !call?.untrusted);
  }

  #callAndTool(state: SessionState, callId: string | undefined): [CallRequest | undefined, Tool | undefined] {
    const call = [...latestCalls(state), ...state.jobs.map((job) => job.call)].find(({ id }) => id === callId);
    return [call, this.#agent.tools.find(({ name }) => name === call?.tool)];
  }
}
