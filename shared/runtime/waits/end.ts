import { messageOf } from "../../base/errors.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { estimateTokens } from "../../base/text/tokens.ts";
import type { StepInput } from "../../engine/admit.ts";
import type { EffectOf } from "../../engine/effects.ts";
import { endOf } from "../../engine/ids.ts";
import { type ErrandOf, type Message, type Origin, textOf } from "../../engine/input.ts";
import type { Outcome } from "../../engine/outcome.ts";
import type { CallRequest } from "../../engine/record.ts";
import type { StoredFile } from "../../engine/stored-file.ts";
import { openCall } from "../../engine/waits.ts";
import { CallClaim } from "../../storage/claims.ts";
import * as events from "../../storage/events.ts";
import { getFile, putFile } from "../../storage/files.ts";
import { isUnreadable } from "../../storage/format.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { Snapshot } from "../../storage/log.ts";
import { PagedWriter } from "../../storage/paged-output.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendInput, sendToInbox } from "../../storage/queue/send.ts";
import { loadHooks } from "../hooks/load.ts";
import { hookScope, type StepDeps } from "../step/deps.ts";
import { keyOfSession } from "./key.ts";

// How an event or a sub-agent's answer becomes a parked call's outcome.

/** Longer text is stored as a chunk, so that it is read in batches where it does not fit. */
const RESULT_TOKENS_MAX = 2000;

type Queued<Kind extends InboxMessage["kind"]> = Extract<InboxMessage, { kind: Kind }>;

/** Hands an event to each session that waits for its key. */
export async function deliverEvent(
  { agent, ports }: StepDeps,
  { session, body, atMs }: Queued<"event">,
): Promise<void> {
  for await (const { ref, callId, done } of events.arrive(ports, agent.name, keyOfSession(session), { body, atMs })) {
    await sendToInbox(ports, agent.name, { kind: "callback", session: ref.session, callId, body });
    await done();
  }
}

export async function listen(
  { callId, wait }: EffectOf<"listen">,
  { ports }: StepDeps,
  { ref }: Snapshot,
): Promise<void> {
  const early = await new CallClaim(ports, ref, endOf(callId)).read();
  if (early?.state === "done")
    return sendInput(ports, ref, { kind: "outcome", id: endOf(callId), outcome: early.outcome });
  const event =
    wait.key === undefined ? undefined : await events.listen(ports, ref, callId, { ...wait, key: wait.key });
  if (event === undefined) return;
  await sendToInbox(ports, ref.agent, { kind: "callback", session: ref.session, callId, body: event.body });
  await event.done();
}

/** It may come while the tool still runs. Its claim then keeps it for `listen`. */
export async function resolveCallback(
  deps: StepDeps,
  at: Snapshot,
  { callId, body }: Queued<"callback">,
): Promise<StepInput | undefined> {
  const open = openCall(at.state, callId);
  if (open === undefined || (open.parked && open.parked.on !== "event")) return undefined;
  const outcome = await recordEnd(deps, at.ref, open, body.trim() || "(The event came, with no body.)", {});
  const input = { kind: "outcome", id: endOf(callId), outcome } as const;
  if (open.parked) return input;
  // A rival step may have parked it since this one loaded, and listened before the claim was there.
  await sendInput(deps.ports, at.ref, input);
  return undefined;
}

export async function resolveAnswer(
  deps: StepDeps,
  at: Snapshot,
  message: Message,
  errand: ErrandOf<"answer">,
): Promise<StepInput> {
  const [{ callId, status, tokens }, text] = [errand, textOf(message)];
  const open = openCall(at.state, callId);
  if (open?.parked?.on !== "agent") return { kind: "duplicate" };
  // The sub-agent's session may be deleted before this one.
  const copy = async (file: StoredFile): Promise<StoredFile> => ({
    ...file,
    ...(await putFile(deps.ports, at.ref, { ...file, bytes: await getFile(deps.ports.blobs, file) })),
  });
  const files: StoredFile[] = [];
  for (const file of message.files ?? []) files.push(...(await copy(file).then((own) => [own], unlessGone)));
  const more = {
    untrusted: message.untrusted,
    isDoubtful: message.isDoubtful,
    delegatedTokens: tokens,
    files: files.length > 0 ? files : undefined,
  };
  const outcome =
    status === "ok" ? await recordEnd(deps, at.ref, open, text, more) : { status, problem: text, ...more };
  return { kind: "outcome", id: endOf(callId), outcome };
}

function unlessGone(error: unknown): never[] {
  if (!isUnreadable(error)) throw error;
  return [];
}

/** Stores the text as the call's output, after `afterTool`. It gives the outcome that stands, which is the first. */
async function recordEnd(
  deps: StepDeps,
  ref: SessionRef,
  { call, origin }: { call: CallRequest; origin: Origin },
  given: string,
  more: Partial<Outcome>,
): Promise<Outcome> {
  const claim = new CallClaim(deps.ports, ref, endOf(call.id));
  const known = await claim.read();
  if (known?.state === "done") return known.outcome;

  const input = parseOrUndefined(call.approved ?? call.rewritten ?? call.arguments) ?? {};
  const hook =
    deps.agent.hooks.afterTool && new (await loadHooks()).AfterTool(hookScope(deps, ref, origin), call.tool, input);
  const marks = { ...more, untrusted: call.untrusted ?? more.untrusted, personal: call.personal };
  let text: string;
  try {
    text = hook ? await hook.result(given) : given;
  } catch (error) {
    return claim.record({ ...marks, status: "error", problem: messageOf(error), hooked: "failed" });
  }
  const writer = new PagedWriter(deps.ports, ref);
  if (text !== "") await writer.add({ text }, 0);
  const output = { [estimateTokens(text) > RESULT_TOKENS_MAX ? "chunks" : "results"]: await writer.mark()() };
  return claim.record({ ...marks, status: "ok", hooked: hook?.verdict, ...output });
}
