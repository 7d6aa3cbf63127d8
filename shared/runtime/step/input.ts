import type { CourierContext, Place } from "../../agent/courier.ts";
import { isEndUsers } from "../../agent/end-users.ts";
import { messageOf, WakeloopError } from "../../base/errors.ts";
import type { StepInput } from "../../engine/admit.ts";
import { codesIn } from "../../engine/desk.ts";
import { type Address, isTriggered, type Message, textOf } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { findHome } from "../../storage/directory.ts";
import { writeNeverSent } from "../../storage/live.ts";
import type { Snapshot } from "../../storage/log.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendInput, sendToInbox } from "../../storage/queue/send.ts";
import { readHistory, recordRun } from "../../storage/runs.ts";
import { loadWaits } from "../waits/load.ts";
import { upToDate } from "../waits/stale.ts";
import { type ChannelClient, clientFor } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";
import { resolveIncoming } from "./incoming.ts";
import { lossOfAccess } from "./standing.ts";

const REACH_MS = 10_000;

type Queued<Kind extends InboxMessage["kind"]> = Extract<InboxMessage, { kind: Kind }>;

/** The engine's input, after all that must first be looked up. Undefined if the message is not for this session. */
export async function resolveInput(
  deps: StepDeps,
  at: Snapshot,
  message: Queued<"wake" | "input" | "incoming" | "beat" | "alert" | "callback">,
): Promise<StepInput | undefined> {
  switch (message.kind) {
    case "wake":
      return message;
    case "input": {
      const { input, enclosures } = message;
      if (input.kind === "message" && enclosures !== undefined)
        return (await import("./enclosures.ts")).takeEnclosures(deps, at, input, enclosures);
      if (input.kind !== "message" || input.from === undefined) return input;
      if (input.errand?.kind === "answer") return (await loadWaits()).resolveAnswer(deps, at, input, input.errand);
      const post = await resolvePost(deps, at, input, input.from);
      const mayBeStale = post?.kind === "message" && ["ask", "case", "status"].includes(post.errand?.kind ?? "");
      return mayBeStale ? upToDate(deps, post, input.from) : post;
    }
    case "incoming": {
      const input = await resolveIncoming(deps, at, message);
      return input?.kind === "message" && (await passToDesk(deps, at, input)) ? undefined : input;
    }
    case "callback":
      return (await loadWaits()).resolveCallback(deps, at, message);
    case "beat":
      return resolveBeat(deps, at, message);
    case "alert":
      return resolveAlert(deps, message);
  }
}

/** Whatever was sent before the probe has come by now. */
export async function answerProbe({ ports }: StepDeps, { ref, state }: Snapshot, messageId: string): Promise<void> {
  if (!hasSeen(state, messageId)) await writeNeverSent(ports, ref, messageId);
}

/** What another session's tool has sent. It goes on to the session that its chat really has. */
async function resolvePost(
  deps: StepDeps,
  { ref, state }: Snapshot,
  post: Message,
  from: string,
): Promise<StepInput | undefined> {
  const isOnHttp = ref.session.startsWith("http:") || isEndUsers(deps.agent.channels, ref.session);
  const hasAddress = isOnHttp || (state.address ?? post.replyTo) !== null;
  // Only what is to be shown needs a chat.
  const isShown =
    post.errand === undefined ? !post.isBounce : ["ask", "case", "relay", "close"].includes(post.errand.kind);
  if (!isShown || hasAddress || hasSeen(state, post.id)) return post;

  const client = clientOfSession(deps, ref.session);
  const warn = (quoted: string): void => deps.ports.warn("A tool's message could not be delivered.", { quoted });
  const chat = client && (await findChat(deps, client, post.toPerson ? "person" : "conversation", ref.session, warn));
  if (chat === undefined) return { kind: "undeliverable", post, from };
  const addressed = { ...post, replyTo: chat.replyTo };
  if (chat.session === ref.session) return addressed;
  await sendInput(deps.ports, { agent: ref.agent, session: chat.session }, addressed);
  return undefined;
}

/** In a thread, a message may name a matter of the conversation that the thread is in. It then goes to that session. */
async function passToDesk({ ports, logs }: StepDeps, { ref }: Snapshot, message: Message): Promise<boolean> {
  const [session, codes] = [ref.session.replace(/\/[^/]*$/, ""), codesIn(textOf(message))];
  if (session === ref.session || codes.length === 0) return false;
  const { matters = [] } = (await logs.load(session)).state;
  if (!matters.some(({ code }) => codes.includes(code))) return false;
  await sendInput(ports, { agent: ref.agent, session }, message);
  return true;
}

async function resolveAlert(deps: StepDeps, alert: Queued<"alert">): Promise<StepInput | undefined> {
  const [{ agent, ports }, { session, reach, id, text, to = null }] = [deps, alert];
  const client = reach && clientOfSession(deps, session);
  if (!client) return { kind: "alert", code: id, text, to };
  const chat = await findChat(deps, client, reach, session, (quoted) => ports.warn("An alert was lost.", { quoted }));
  if (chat)
    await sendToInbox(ports, agent.name, { ...alert, session: chat.session, to: chat.replyTo, reach: undefined });
  return undefined;
}

/** A schedule's message. */
async function resolveBeat(
  deps: StepDeps,
  { state }: Snapshot,
  { session, message, reach }: Queued<"beat">,
): Promise<StepInput | undefined> {
  const client = reach && clientOfSession(deps, session);
  const isEvent = isTriggered(message);
  // A storm must not ask the platform where to go a thousand times.
  if (isEvent && reach === "conversation" && state.address) return { ...message, replyTo: state.address };
  if (reach && client) {
    const chat = await findChat(deps, client, reach, session, (problem) => {
      // A schedule comes round again, and an event does not.
      if (isEvent) throw new WakeloopError("E_UNDELIVERED", `An event of a trigger stays queued. ${problem}`);
      return failRun(deps, message, problem);
    });
    const addressed = chat && { session: chat.session, message: { ...message, replyTo: chat.replyTo } };
    if (addressed) await sendToInbox(deps.ports, deps.agent.name, { kind: "beat", ...addressed });
    return undefined;
  }
  if (hasSeen(state, message.id)) return { kind: "duplicate" };
  if (isEvent) return message;
  if ((await isOvertaken(deps, message)) || (await isRefused(deps, message))) return undefined;
  return withSafeLastWords(deps, message);
}

/** A reminder's last words quote its text, which the model wrote, and they are sent as they are. */
async function withSafeLastWords(deps: StepDeps, message: Message): Promise<Message> {
  const [{ run, untrusted, replyTo }, never] = [message, async (): Promise<boolean> => false];
  const courier = clientFor(deps, replyTo?.channel)?.courier;
  if (!untrusted || run?.lastWords === undefined || courier?.defuseLinks === undefined) return message;
  return { ...message, run: { ...run, lastWords: await courier.defuseLinks(run.lastWords, never) } };
}

/** A beat may come late, as from the dead letters. Old news must not follow the new, or take its place. */
async function isOvertaken({ agent, ports }: StepDeps, { run }: Message): Promise<boolean> {
  if (run === undefined || run.isOnce) return false;
  const latest = (await readHistory(ports, agent.name, run.schedule)).runs.at(-1);
  if (latest === undefined || latest.id === run.id) return false;
  await recordRun(ports, agent.name, { schedule: run.schedule, id: run.id, outcome: "replaced" });
  return true;
}

/** A refused run has failed. So its reminder backs off, goes on if access comes back, and otherwise stops at the last try. */
async function isRefused(deps: StepDeps, message: Message): Promise<boolean> {
  const { run } = message;
  if (!run?.schedule.startsWith("reminder-")) return false;
  const loss = await lossOfAccess(deps, message);
  if (loss === undefined) return false;
  deps.ports.warn(`A reminder of ${message.sender.id} did not run. ${loss}`);
  const failed = { outcome: "failed", problem: `E_NO_ACCESS: ${loss}` } as const;
  await recordRun(deps.ports, deps.agent.name, { schedule: run.schedule, id: run.id, ...failed });
  return true;
}

async function failRun({ agent, ports }: StepDeps, { run }: Message, problem: string): Promise<void> {
  ports.warn(`A run of ${run?.schedule} failed.`, { quoted: problem });
  const failed = { outcome: "failed", delivery: "failed", problem } as const;
  if (run) await recordRun(ports, agent.name, { schedule: run.schedule, id: run.id, ...failed });
}

function clientOfSession(deps: StepDeps, session: string): ChannelClient | undefined {
  return clientFor(deps, session.slice(0, session.indexOf(":")));
}

/** Where a person or a conversation is: the chat in which they have written, or else where the courier says. */
async function findChat(
  { agent, ports }: StepDeps,
  { channel, courier, call }: ChannelClient,
  kind: "person" | "conversation",
  name: string,
  onFailure: (problem: string) => Promise<void> | void,
): Promise<{ session: string; replyTo: Address } | undefined> {
  const home = kind === "person" && (await findHome(ports, agent.name, name));
  if (home) return home;
  const given = name.slice(channel.name.length + 1);
  const id = kind === "person" ? (courier.normalizeId?.(given) ?? given) : given;
  const reach = async (ctx: CourierContext): Promise<Place> =>
    (await courier.reach?.({ kind, id }, ctx)) ?? { conversation: id, target: id };
  try {
    const { conversation, target, detail, isGroup } = await call(REACH_MS, reach);
    return {
      session: `${channel.name}:${conversation}`,
      replyTo: { channel: channel.name, target, detail, isGroup: isGroup || undefined },
    };
  } catch (error) {
    await onFailure(`${name} cannot be reached: ${messageOf(error)}`);
    return undefined;
  }
}
