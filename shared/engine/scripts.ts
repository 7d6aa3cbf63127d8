import { askApproval, PASSED_OVER } from "./approvals.ts";
import { startOrHold, toRequest } from "./calls.ts";
import { keepFiles } from "./files.ts";
import { innerCalls, isRerun } from "./inner-calls.ts";
import type { Outcome, Parks, ResultPart } from "./outcome.ts";
import { startPreparing } from "./prepare.ts";
import { CallRequest } from "./record.ts";
import { refuse, settle } from "./settle.ts";
import { type Call, callsIn, latestCalls } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";

// A script, such as the code of `run_code`, calls tools by ending its run and naming the calls that it waits for.
// They join the round, and are checked, approved and claimed like any other. Then the script is run again from its
// start, as a call of its own, and is given their results. So it needs no process while it waits, and repeats no effect.

/** Each run reads all earlier results again. */
export const SCRIPT_CALLS_MAX = 200;

const STOPPED = "The turn was stopped while this code waited for its calls, so it did not go on.";

export function* makeCalls(
  tx: Transaction,
  run: CallRequest,
  outcome: Outcome,
  { calls: asked, script }: Extract<Parks, { on: "calls" }>,
): Deciding {
  const id = run.calledBy?.id ?? run.id;
  const made = innerCalls(tx.state, id).flatMap(({ calledBy }) => calledBy?.run ?? []);
  const { files } = outcome;
  if (tx.turn.stopping !== undefined)
    return yield* endScript(tx, run, { status: "cancelled", problem: STOPPED, files });
  if (made.length + asked.length > SCRIPT_CALLS_MAX) {
    const problem = `Code may make ${SCRIPT_CALLS_MAX} calls, so it was ended before its last ${asked.length} ran. Do the rest in another call.`;
    return yield* endScript(tx, run, { status: "error", problem, files });
  }
  keepFiles(tx, scriptWith(tx, id), files);
  const calledBy = { id, run: Math.max(-1, ...made) + 1 };
  const calls = asked.map((call) => toRequest(tx, { ...call, providerId: "", calledBy }));
  if (isRerun(run)) tx.add({ kind: "settled", callId: run.id, result: { status: "ok", passages: [] } });
  tx.add({ kind: "called", callId: id, calls, script: isRerun(run) ? undefined : script });
  askApproval(tx, yield* startOrHold(tx, calls));
}

/** Runs each script again whose calls are all over, unless its turn is to end or the person has spoken. */
export function continueScripts(tx: Transaction, stopping = tx.state.turn?.stopping): void {
  for (const script of callsIn(tx.state, "calling")) {
    const inner = innerCalls(tx.state, script.id);
    if (inner.some(({ state }) => state !== "settled")) continue;
    // The person may have written "No, stop", which code that catches the error would never read.
    const isPassedOver = inner.some(
      (call) => call.state === "settled" && call.result.passages[0]?.text === PASSED_OVER,
    );
    if (stopping !== undefined || isPassedOver) {
      refuse(
        tx,
        script.id,
        "cancelled",
        [
          isPassedOver ? `${PASSED_OVER} The code was ended there.` : STOPPED,
          ...accountOf(inner).map(({ text }) => text),
        ].join(" "),
      );
      continue;
    }
    const rerun = { ...CallRequest.parse(script), id: `call_${tx.facts.newId()}`, calledBy: { id: script.id } };
    tx.add({
      kind: "called",
      callId: script.id,
      calls: [{ ...rerun, providerId: "", opaque: undefined, madeAtMs: undefined }],
    });
  }
}

/** The outcome of a script's last run becomes that of the call which the model made. */
export function* endScript(tx: Transaction, run: CallRequest, given: Outcome): Deciding {
  if (run.calledBy === undefined) return yield* settle(tx, run.id, given);
  const [{ id: callId, personal }, inner] = [scriptWith(tx, run.calledBy.id), innerCalls(tx.state, run.calledBy.id)];
  const untrusted = given.untrusted ?? inner.find((call) => call.untrusted)?.untrusted;
  tx.add({ kind: "settled", callId: run.id, result: { status: given.status, passages: [] } });
  // `read_result` looks for it under the model's own call.
  const outcome = yield* tx.perform({ kind: "endWait", callId, outcome: { ...given, untrusted, personal } });
  yield* settle(tx, callId, { ...outcome, lead: outcome.status === "ok" ? [] : accountOf(inner) });
  prepareAfterScript(tx);
}

/** A script that came back as a job began its turn, which is prepared only once the model is next. */
export function prepareAfterScript(tx: Transaction): void {
  if (tx.turn.entries.at(-1)?.role === "report" && tx.turn.stopping === undefined) startPreparing(tx);
}

function scriptWith(tx: Transaction, id: string): Call {
  return latestCalls(tx.state).find((call) => call.id === id) as Call;
}

/** A model that is told only of the failure would run the code again, and its calls with it. */
function accountOf(inner: readonly Call[]): ResultPart[] {
  const times = new Map<string, number>();
  for (const call of inner) {
    if (call.state !== "settled" || isRerun(call)) continue;
    const what = `${call.tool} (${call.result.status})`;
    times.set(what, (times.get(what) ?? 0) + 1);
  }
  const calls = [...times].map(([what, n]) => (n === 1 ? what : `${what} ${n} times`)).join(", ");
  return calls === ""
    ? []
    : [{ text: `[The code had called ${calls}. What they did stays done, so do not repeat it.]` }];
}
