import type { Message } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { readHistory, recordRun } from "../../storage/runs.ts";
import { admit } from "./admit.ts";
import { clientFor } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";
import { findChat } from "./reach.ts";
import { lossOfAccess } from "./standing.ts";
import type { Transaction } from "./transaction.ts";
import { report } from "./turn.ts";

type BeatMessage = Extract<InboxMessage, { kind: "beat" }>;

/** Drafts what a schedule's message changes. False if it has gone to another session, or nowhere. */
export async function admitBeat(
  deps: StepDeps,
  tx: Transaction,
  { session, message, reach }: BeatMessage,
): Promise<boolean> {
  const client = reach && clientFor(deps, session.slice(0, session.indexOf(":")));
  if (reach && client) {
    const chat = await findChat(deps, client, reach, session, (problem) => failRun(deps, message, problem));
    if (chat)
      await sendToInbox(deps.ports, deps.agent.name, {
        kind: "beat",
        session: chat.session,
        message: { ...message, replyTo: chat.replyTo },
      });
    return false;
  }
  if (hasSeen(tx.committed, message.id)) return true;
  if ((await isOvertaken(deps, message)) || (await isRefused(deps, message))) return false;

  // Beats do not pile up behind a busy turn: only the latest of each schedule waits.
  for (const { id, run } of tx.state.waiting) {
    if (run === undefined || run.schedule !== message.run?.schedule) continue;
    tx.add({ kind: "withdrawn", messageId: id });
    report(tx, run, { outcome: "replaced" });
  }
  await admit(deps, tx, await withSafeLastWords(deps, message));
  return true;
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
