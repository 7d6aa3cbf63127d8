import type { Tool } from "../../agent/define-tool.ts";
import { FIND_TOOLS } from "../../agent/find-tools.ts";
import { READ_RESULT } from "../../agent/read-result.ts";
import { lazy } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { BUILT_IN_GUARD } from "../../base/hidden.ts";
import type { Clock } from "../../base/ports.ts";
import { holdsAddress } from "../../base/text/address.ts";
import { render } from "../../base/text/render.ts";
import { withTimeout } from "../../base/time/timers.ts";
import { vouchFor } from "../../engine/addresses.ts";
import { type TurnConfig, turnConfig } from "../../engine/config.ts";
import type { CallVerdict, EffectOf, ResultOf } from "../../engine/effects.ts";
import { callableIn, isRerun } from "../../engine/inner-calls.ts";
import { choose } from "../../engine/prompt/models.ts";
import { offeredSpecs, offeredTools } from "../../engine/prompt/offer.ts";
import type { Provenance } from "../../engine/provenance/source.ts";
import { isExposed } from "../../engine/provenance/trust.ts";
import type { CallRequest } from "../../engine/record.ts";
import { type SessionState, turnOf } from "../../engine/state.ts";
import { readOutcome } from "../../storage/claims.ts";
import type { Storage } from "../../storage/items.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { Snapshot } from "../../storage/log.ts";
import { piecesOf } from "../../storage/paged-output.ts";
import { CHECK_MS, type CheckedCall, checkCall, noSuchTool } from "../calls/check-call.ts";
import { findToolsTool } from "../calls/find-tools.ts";
import { readResultTool } from "../calls/read-result.ts";
import { loadHooks } from "../hooks/load.ts";
import { clientFor } from "./channel-client.ts";
import { hookScope, type StepDeps } from "./deps.ts";

// The checks on what the model wrote that run users' code, or search stored output.

/** How much stored output is searched, the latest first. An address beyond that counts as composed. */
const STORED_CHARS_MAX = 16 * 1024 * 1024;

export function checkCalls(
  { state, calls, mustAsk }: EffectOf<"checkCalls">,
  deps: StepDeps,
  { ref }: Snapshot,
): Promise<CallVerdict[]> {
  const [{ agent, ports }, config] = [deps, turnConfig(deps.agent, state)];
  const offered = offeredTools(config, state);
  const trace = provenanceFinder(deps, ref, state, addressGuard(ports, ref, config, state));
  const builtIn = (name: string): Tool | undefined => {
    if (name === READ_RESULT.name) return readResultTool(ports, ref, choose(config, state).windowTokens);
    return name === FIND_TOOLS.name && config.tools.some(({ deferred }) => deferred) ? findToolsTool([]) : undefined;
  };

  const judge = async (call: CallRequest): Promise<CallVerdict & { checked?: CheckedCall }> => {
    const own = call.calledBy === undefined ? offered : isRerun(call) ? config.tools : callableIn(config);
    const tool = own.find(({ name }) => name === call.tool) ?? (call.calledBy ? undefined : builtIn(call.tool));
    if (tool === undefined) return { call, problem: notOffered(config, state, call) };
    const checked = await checkCall(ports.clock, [tool], call);
    if ("problem" in checked) return { call, problem: checked.problem };
    if (agent.hooks.beforeTool === undefined || !own.includes(tool)) return { call, checked };
    const { beforeTool } = await loadHooks();
    return beforeTool(hookScope(deps, ref, turnOf(state).origin), call, checked);
  };
  return Promise.all(
    calls.map(async (call) => {
      const { checked, ...verdict } = await judge(call);
      if (checked === undefined) return verdict;
      const provenance = await trace(checked);
      const asks = mustAsk.includes(call.id) || (await needsApproval(ports.clock, checked, state, provenance));
      return { ...verdict, provenance, toApprove: asks ? render(checked.input) : undefined };
    }),
  );
}

/** Of a tool that `when` keeps from the turn, it says no more than of one that does not exist. */
function notOffered(config: TurnConfig, state: SessionState, call: CallRequest): string {
  if (config.tools.some(({ name }) => name === call.tool))
    return `${call.tool} is not loaded, so nothing ran. Load it with ${FIND_TOOLS.name}, and call it again.`;
  const names = offeredSpecs(config, state).map(({ name }) => name);
  return `${noSuchTool(call)} ${names.length === 0 ? "You have no tools" : `Use one of: ${names.join(", ")}`}.`;
}

export async function checkOutput(
  { value }: EffectOf<"checkOutput">,
  { agent, ports }: StepDeps,
): Promise<ResultOf<"checkOutput">> {
  return withTimeout(ports.clock, CHECK_MS, async () => agent.output?.check(value) ?? { value }).catch(
    (error: unknown) => ({ problem: `its check failed (${messageOf(error)})` }),
  );
}

/** Until outside content has come there is nothing to trace, and none of the code for it is loaded. */
function provenanceFinder(
  deps: StepDeps,
  ref: SessionRef,
  state: SessionState,
  isKnownLink: (address: string) => Promise<boolean>,
): (checked: CheckedCall) => Promise<Provenance | undefined> {
  const load = lazy(async () => {
    const code = await import("./tracing/trace-call.ts");
    return { ...code, tracer: new code.Tracer(deps, ref, state) };
  });
  return async (checked) => {
    const [{ guard, [BUILT_IN_GUARD]: isBuiltIn }, { hasGuards }] = [checked.tool, deps.agent];
    const isGuarded = guard !== undefined && (isBuiltIn ? state.isTainted : isExposed(state));
    if (!isGuarded && !(hasGuards && isExposed(state))) return hasGuards ? { isClean: true } : undefined;
    const { tracer, traceGuarded, isClean } = await load();
    const tracing = { tracer, approved: state.approvedValues ?? [], isKnownLink };
    const traces = isGuarded ? await traceGuarded(tracing, checked) : undefined;
    const clean = (hasGuards && (await isClean(tracer, checked))) || undefined;
    return clean || traces ? { isClean: clean, traces } : undefined;
  };
}

/** Only a clear and prompt "false" from a predicate spares the question. */
async function needsApproval(
  clock: Clock,
  { tool: { approval, guard }, input }: CheckedCall,
  { isTainted }: SessionState,
  provenance: Provenance | undefined,
): Promise<boolean> {
  if (typeof approval === "function")
    return (await withTimeout(clock, CHECK_MS, async () => approval(input)).catch(() => true)) !== false;
  if (approval !== "after-untrusted") return approval === "always";
  return guard === undefined ? isTainted : provenance?.traces?.some(({ digest }) => digest !== undefined) === true;
}

export async function defuseLinks(
  { state, channel, markdown }: EffectOf<"defuseLinks">,
  deps: StepDeps,
  { ref }: Snapshot,
): Promise<string> {
  const isSafe = addressGuard(deps.ports, ref, turnConfig(deps.agent, state), state);
  const courier = clientFor(deps, channel)?.courier;
  return courier?.defuseLinks?.(markdown, (address) => isSafe(address).catch(() => false)) ?? markdown;
}

/** Says of an address whether it can be visited unasked. */
function addressGuard(
  storage: Storage,
  ref: SessionRef,
  config: TurnConfig,
  state: SessionState,
): (address: string) => Promise<boolean> {
  const outputs = new Map<string, Promise<string[]>>();
  let charsLeft = STORED_CHARS_MAX;

  async function load(callId: string): Promise<string[]> {
    const { results, chunks, closing } = (charsLeft > 0 && (await readOutcome(storage, ref, callId))) || {};
    const texts = [closing?.text ?? ""];
    for (const paged of [results, chunks].filter((each) => each !== undefined)) {
      for await (const { text } of piecesOf(storage.blobs, paged, 0)) {
        texts.push(text);
        charsLeft -= text.length;
        if (charsLeft <= 0) return texts;
      }
    }
    return texts;
  }

  return async (address) => {
    const callIds = vouchFor(config, state, address);
    if (callIds === true) return true;
    for (const id of callIds) {
      if (!outputs.has(id)) outputs.set(id, load(id));
      if ((await outputs.get(id))?.some((text) => holdsAddress(text, address))) return true;
    }
    return false;
  };
}
