import { OPERATOR } from "../shared/agent/people.ts";
import { WakeloopError } from "../shared/base/errors.ts";
import type { Ports } from "../shared/base/ports.ts";
import { abridge } from "../shared/base/text/cut.ts";
import { hasSeen } from "../shared/engine/seen.ts";
import type { Session } from "../shared/engine/state.ts";
import { type ChatEntry, readChat } from "../shared/inspect/chat.ts";
import { describeFile } from "../shared/inspect/files.ts";
import { unknownSession } from "../shared/inspect/sessions.ts";
import { fromItem } from "../shared/storage/items.ts";
import { type SessionRef, stopKey } from "../shared/storage/keys.ts";
import { Logs } from "../shared/storage/log.ts";
import { InboxMessage } from "../shared/storage/queue/messages.ts";
import { requestTakeover } from "../shared/storage/stop.ts";
import { isAdmitted, stillQueued, takesSteps } from "./admission.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson } from "./terminal.ts";

type Act = Parameters<typeof requestTakeover>[3];

const RECAP = { messages: 10, tokens: 300 };

/** `takeover`, `reply` and `release`. */
export async function stepIn(given: string, act: Act, options: OperatorOptions): Promise<void> {
  if (act.kind === "reply" && act.text.trim() === "")
    throw new WakeloopError("E_USAGE", 'The reply is empty. Try: wakeloop reply SESSION "Hello".');
  await withStorage(options, async (ports, agent, env, holdsFolder) => {
    const [logs, isRunning] = [new Logs(ports, agent.name), takesSteps(env, holdsFolder)];
    const { exists, ref, state } = await logs.load(given);
    if (!exists) throw unknownSession(given);
    const { session } = ref;
    refuseSubagent(session, state, options);
    if (act.kind !== "takeover" && state.takeover === undefined && !(await isTakeoverQueued(ports, ref, state))) {
      const next =
        act.kind === "reply" ? `First run: ${commandOn("takeover", session, options)}` : "Its agent answers it.";
      throw new WakeloopError("E_NOT_TAKEN_OVER", `${session} is not taken over. ${next}`);
    }

    const id = await requestTakeover(ports, agent.name, session, act);
    const admitted = isRunning && (await isAdmitted(ports, logs, { session, id }, options.json));
    const recap =
      act.kind === "takeover" ? await readChat(ports, agent.name, session, { limit: RECAP.messages }) : undefined;
    if (options.json) return printJson({ session, admitted, messages: recap?.messages });
    for (const message of recap?.messages ?? []) answer(showMessage(message));
    answer(admitted ? outcomeOf(act, session, options) : stillQueued(act.kind, session, isRunning));
  });
}

export function refuseSubagent(session: string, { delegator }: Session, options: OperatorOptions): void {
  if (delegator === undefined) return;
  const command = commandOn("takeover", delegator.assignment.root.session, options);
  throw new WakeloopError(
    "E_USAGE",
    `${session} is a sub-agent's session, which no person reads. For the one that it works for, run: ${command}`,
  );
}

/** As when no agent is running. A takeover leaves a copy of itself, as a stop does. */
async function isTakeoverQueued(ports: Ports, ref: SessionRef, state: Session): Promise<boolean> {
  const item = await ports.table.get(stopKey(ref, OPERATOR.id));
  const copy = item && (await fromItem(ports, item, InboxMessage));
  if (copy?.kind !== "input" || copy.input.kind !== "message") return false;
  return copy.input.errand?.kind === "takeover" && !hasSeen(state, copy.input.id);
}

function outcomeOf({ kind }: Act, session: string, options: OperatorOptions): string {
  if (kind === "reply") return `Your reply is on its way to ${session}.`;
  if (kind === "release") return `${session} is handed back to the agent, which knows what was said.`;
  return [
    `${session} is yours. The model is silent until you hand it back, or have not answered for a day.`,
    `  To answer:        ${commandOn("reply", session, options)} "TEXT"`,
    `  To read on:       ${commandOn("takeover", session, options)}`,
    `  To hand it back:  ${commandOn("release", session, options)}`,
  ].join("\n");
}

/** Indented, so that no message can pass for another's. */
function showMessage({ sender, staff, trigger, text, files = [] }: ChatEntry): string {
  const who = staff ? `${staff.id}, for the agent` : trigger ? `trigger ${trigger}` : (sender?.id ?? "agent");
  const words = [abridge(text, RECAP.tokens), ...files.map((file) => `[File: ${describeFile(file)}]`)]
    .filter(Boolean)
    .join("\n");
  return `${who.replace(/\s+/g, " ")}:\n${words.replace(/^/gm, "  ")}\n`;
}

/** To be pasted into a shell, though outsiders choose sessions' names. */
function commandOn(verb: string, session: string, { agent, data, stage }: OperatorOptions): string {
  const where = stage !== undefined ? ["--stage", stage] : data === ".wakeloop" ? [] : ["--data", data];
  const words = ["wakeloop", verb, session, ...(agent === "agent.ts" ? [] : ["--agent", agent]), ...where];
  return words.map((word) => (/^[\w:@./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
