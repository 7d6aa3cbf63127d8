import { portsFor } from "../../shared/agent/manifest.ts";
import { unknownSession } from "../../shared/inspect/sessions.ts";
import { badRequest } from "../../shared/runtime/http/refusal.ts";
import { checkName, submit } from "../../shared/runtime/http/request.ts";
import { requestTakeover } from "../../shared/storage/stop.ts";
import { logsOf } from "./live.ts";
import type { Subject } from "./operations.ts";

const NOT_RUNNING = 'The agent is not running. End the console, and run "wakeloop dev".';

/** Writes as a user of the HTTP API. */
export async function send(
  { agent, ports, isRunning }: Subject,
  { session, text, id, user }: { session: string; text: string; id?: string; user?: string },
): Promise<{ id: string }> {
  if (!isRunning) throw badRequest(NOT_RUNNING);
  if (!session.startsWith("http:"))
    throw badRequest("The console writes only to http: sessions. To answer in this one, take it over.");
  if (text.trim() === "") throw badRequest("The message is empty. Give the agent something to read.");
  const to = { agent: agent.name, session: `http:${checkName("The session id", session.slice(5))}` };
  const post = {
    text,
    images: [],
    id: id ? checkName("The message's id", id) : undefined,
    user: user && checkName("The user", user),
  };
  return { id: await submit(portsFor(agent, ports), to, post, { isWatched: true }) };
}

/** Takes a session of any channel over, answers in the agent's place, or hands it back. */
export async function stepIn(
  { agent, ports }: Subject,
  { session, kind, text = "" }: { session: string; kind: "takeover" | "reply" | "release"; text?: string },
): Promise<{ id: string }> {
  const { exists, ref, state } = await logsOf(ports, agent.name).load(session);
  if (!exists) throw unknownSession(session);
  if (state.delegator !== undefined)
    throw badRequest(`No person reads a sub-agent's session. Take over ${state.delegator.assignment.root.session}.`);
  if (kind !== "takeover" && state.takeover === undefined)
    throw badRequest("The agent has this session, and nobody has taken it over. Take it over first.");
  if (kind === "reply" && text.trim() === "") throw badRequest("The answer is empty. Write something to send.");
  return { id: await requestTakeover(ports, agent.name, ref.session, kind === "reply" ? { kind, text } : { kind }) };
}
