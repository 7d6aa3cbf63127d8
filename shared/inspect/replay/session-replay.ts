import type { Agent } from "../../agent/define-agent.ts";
import { agentFor } from "../../agent/subagents.ts";
import { messageOf } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { abridge } from "../../base/text/cut.ts";
import { turnConfig } from "../../engine/config.ts";
import { apply } from "../../engine/fold.ts";
import { isRerun } from "../../engine/inner-calls.ts";
import type { Trace } from "../../engine/provenance/source.ts";
import { reasonsFor } from "../../engine/provenance/trust.ts";
import type { CallRequest, Event, LogRecord } from "../../engine/record.ts";
import { NEW_SESSION, type SessionState, turnOf } from "../../engine/state.ts";
import { damaged } from "../../storage/format.ts";
import { isRequest, type RequestEvent } from "../records.ts";
import { Configuring, type Pinned } from "./configuring.ts";
import type { BreakKind, ChangeKind, Difference, Replay } from "./differences.ts";
import { type Fate, fatesIn } from "./fates.ts";
import { type Frames, type PastRequest, PromptComparison } from "./prompts.ts";
import type { SessionLog } from "./recording.ts";
import { whyStranded } from "./stranded.ts";
import { TaintTracker } from "./taint.ts";
import { Today } from "./today.ts";

export interface ReplayOptions {
  frames?: Frames;
  /** Is given each prompt in place of the comparison. */
  onPrompt?(agent: Agent, past: PastRequest): void;
  /** What the session still waits for is of no concern, as in a saved replay. */
  isOver?: boolean;
  pinned?: Pinned;
}

/**
 * A prompt holds the whole history, so building each would take quadratic time. Each request earns this many turns of
 * history, and one is compared when they pay for it. The first hundred or so are all compared, and so is the last.
 */
const TURNS_PER_REQUEST = 10;
const TURNS_AT_FIRST = 2000;
const ARGUMENTS_TOKENS_MAX = 60;

/** Folds one log, and asks today's code wherever a step asked the code of its day. */
export class SessionReplay {
  readonly #ports: Ports;
  readonly #log: SessionLog;
  readonly #options: ReplayOptions;
  readonly #result: Replay;
  readonly #today: Today;
  readonly #configuring: Configuring;
  readonly #prompts: PromptComparison;
  readonly #taint: TaintTracker;
  /** With today's `configured`, taint and traces in place of those that were recorded. */
  #state: SessionState = NEW_SESSION;
  #turn = 0;
  #credit = TURNS_AT_FIRST;
  #uncompared: [PastRequest, number] | undefined;
  readonly #traces = new Map<string, Trace[] | undefined>();
  readonly #told = new Set<string>();

  constructor(ports: Ports, root: Agent, log: SessionLog, options: ReplayOptions, result: Replay) {
    [this.#ports, this.#log, this.#options, this.#result] = [ports, log, options, result];
    this.#today = new Today(ports, agentFor(root, log.ref.session), log.ref);
    this.#configuring = new Configuring(this.#today, options.pinned);
    this.#prompts = new PromptComparison(this.#today.agent, options.frames);
    this.#taint = new TaintTracker(this.#today.agent);
  }

  async run(): Promise<void> {
    let lastMs = 0;
    for (const record of this.#log.records) {
      await this.#replayRecord(record, lastMs);
      if (this.#result.break !== undefined) break;
      lastMs = record.atMs;
    }
    if (this.#uncompared !== undefined) this.#compare(...this.#uncompared);
    if (this.#result.break !== undefined || this.#options.isOver) return;
    const [cause] = await whyStranded(this.#today, this.#state, this.#ports.clock);
    if (cause !== undefined) this.#break("stranded", cause);
  }

  async #replayRecord({ atMs, events }: LogRecord, lastMs: number): Promise<void> {
    const fates = fatesIn(events);
    for (const [index, event] of events.entries()) {
      if (event.kind === "turn-started") [this.#turn, this.#result.turns] = [this.#turn + 1, this.#result.turns + 1];
      this.#configuring.note(event, { fromMs: lastMs, toMs: atMs });
      if (isRequest(event) || event.kind === "answered" || event.kind === "called") this.#configure();
      if (this.#result.break !== undefined) return;
      if (isRequest(event) && event.purpose !== "read") this.#request(event);
      if (event.kind === "answered" && event.calls.length === 0) await this.#answer(event.text, events, index);
      this.#apply(event, events, index);
      for (const call of checkedIn(event)) {
        if (this.#result.break === undefined)
          await this.#call(call, fates.get(call.id) ?? {}, event.kind === "reissued");
      }
    }
  }

  #apply(event: Event, events: readonly Event[], index: number): void {
    if (event.kind === "configured") return;
    if (event.kind === "tainted" && this.#taint.drops(this.#state, events.slice(index + 1, index + 8))) return;
    const isTainting = this.#taint.adds(this.#state, event);
    const traces = event.kind === "traced" && event.provenance.traces && this.#traces.get(event.callId);
    try {
      const state = apply(this.#state, traces ? { ...event, provenance: { ...event.provenance, traces } } : event);
      this.#state = isTainting ? apply(state, { kind: "tainted" }) : state;
    } catch (error) {
      const cause = messageOf(error).replace(/^The session's log is inconsistent: |\.$/g, "");
      throw damaged(`The log of ${JSON.stringify(this.#log.ref.session)}`, cause);
    }
  }

  #configure(): void {
    const given = this.#configuring.take(turnOf(this.#state).origin);
    if (given?.problem !== undefined) this.#break("no-turn", `The turn would end before it began. ${given.problem}`);
    else if (given !== undefined) this.#state = apply(this.#state, { ...given, kind: "configured" });
  }

  #request(event: RequestEvent): void {
    const past = { event, state: this.#state, recorded: this.#configuring.recorded };
    const cost = this.#state.history.length;
    this.#credit += TURNS_PER_REQUEST;
    this.#uncompared = cost > this.#credit ? [past, this.#turn] : undefined;
    if (this.#uncompared !== undefined) return;
    this.#credit -= cost;
    this.#compare(past, this.#turn);
  }

  #compare(past: PastRequest, turn: number): void {
    const { onPrompt } = this.#options;
    onPrompt?.(this.#today.agent, past);
    const change = onPrompt ? undefined : this.#prompts.changeIn(past);
    if (change !== undefined) this.#change("prompt", change.text, { ...change, turn });
  }

  /** An answer from before the agent had an `output` was never asked to fit one. */
  async #answer(text: string, events: readonly Event[], index: number): Promise<void> {
    if (this.#today.agent.output === undefined || !text.includes("{")) return;
    const [before, after] = [events[index - 1], events[index + 1]];
    const wasScreened = before?.kind === "hooked" && before.hook === "beforeReply";
    const wasTyped = after?.kind === "said" && after.reply.typed !== undefined;
    if (!wasTyped && !(wasScreened && text.trimEnd().endsWith("}"))) return;
    const problem = await this.#today.checkAnswer(this.#state, text);
    if (problem !== undefined) this.#break("invalid-answer", `The answer no longer fits "output", because ${problem}.`);
  }

  /** A call that a deploy had changed was asked about again, whatever its tool said. */
  async #call(call: CallRequest, fate: Fate, isReissued: boolean): Promise<void> {
    this.#result.calls += 1;
    const written = await this.#today.checkCall(this.#state, call);
    const { problem, toApprove, provenance } =
      fate.rewritten === undefined || written.problem !== undefined
        ? written
        : await this.#today.checkCall(this.#state, { ...call, rewritten: fate.rewritten });
    this.#traces.set(call.id, provenance?.traces);
    const shown = `${call.tool} ${abridge(call.arguments, ARGUMENTS_TOKENS_MAX)}`;

    if (fate.refusal !== undefined) {
      if (fate.refusal === "check" && problem === undefined)
        this.#change("call-accepted", call.tool, { text: `The call ${shown} was refused, and would now be taken.` });
    } else if (problem !== undefined) {
      this.#break(...this.#refusalOf(call, shown, problem));
    } else if (fate.wasAsked && toApprove === undefined && !isReissued) {
      this.#break("approval-dropped", `The call ${shown} needed approval, and would now run without it.`);
    } else if (!fate.wasAsked && toApprove !== undefined) {
      const text = [`The call ${shown} would now need approval.`, ...reasonsFor({ provenance })].join(" ");
      this.#change("approval-added", call.tool, { text });
    }
  }

  #refusalOf({ tool }: CallRequest, shown: string, problem: string): [BreakKind, string] {
    if (problem.startsWith("Invalid arguments"))
      return ["invalid-call", `The call ${shown} no longer validates. ${problem.replace(/ Nothing ran\..*/, "")}`];
    const { tools, allTools } = turnConfig(this.#today.agent, this.#state);
    const isIn = (list: typeof tools): boolean => list.some(({ name }) => name === tool);
    const offered = isIn(tools) ? "deferred, and had not been found" : "no longer offered in this turn";
    return ["tool-gone", `The model called ${tool}, which is ${isIn(allTools) ? offered : "gone"}.`];
  }

  #break(kind: BreakKind, text: string): void {
    this.#result.break ??= { kind, session: this.#log.ref.session, turn: this.#turn, text };
  }

  #change(kind: ChangeKind, subject: string, what: Pick<Difference, "text" | "diff"> & { turn?: number }): void {
    const edits = what.diff?.split("\n").filter((line) => /^[+-]/.test(line));
    const key = JSON.stringify([kind, subject, edits]);
    if (this.#told.has(key)) return;
    this.#told.add(key);
    this.#result.changes.push({ kind, session: this.#log.ref.session, turn: this.#turn, ...what });
  }
}

/** The calls that a step checked when it added this event. */
function checkedIn(event: Event): CallRequest[] {
  if (event.kind === "reissued") return [event.call];
  return event.kind === "answered" || event.kind === "called" ? event.calls.filter((call) => !isRerun(call)) : [];
}
