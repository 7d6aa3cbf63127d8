import type { Agent } from "../../agent/define-agent.ts";
import type { Tool } from "../../agent/define-tool.ts";
import { hasEndUsers } from "../../agent/end-users.ts";
import { personOf, QUALIFIED_ID, withAccounts } from "../../agent/people.ts";
import type { MergedContext, ToolContext } from "../../agent/tool-context.ts";
import { isInGroup } from "../../agent/turn.ts";
import { trackedValues } from "../../agent/values.ts";
import { WakeloopError } from "../../base/errors.ts";
import { SCRIPTED, type ScriptContext } from "../../base/hidden.ts";
import { checkKey, toJson } from "../../base/json.ts";
import type { Ports } from "../../base/ports.ts";
import { type Changes, hopLimit, type ScriptStart } from "../../engine/outcome.ts";
import type { CallContext } from "../../engine/record.ts";
import { belongingsOf } from "../../storage/belongings.ts";
import { toolCache } from "../../storage/cache.ts";
import type { Storage } from "../../storage/items.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { personStore } from "../../storage/person-store.ts";
import { toolStore } from "../../storage/store.ts";
import { whileAlive } from "../operate/late.ts";
import { toolSchedules } from "../schedules/schedules.ts";
import { toolEmbed } from "./embed.ts";
import { toolFiles } from "./files.ts";
import { type Watch, watchOver } from "./watch-reads.ts";

/** Where and for whom a tool runs. */
export interface Scope {
  agent: Pick<Agent, "people" | "limits" | "channels" | "embedder">;
  storage: Storage & Pick<Ports, "work" | "scheduler" | "url">;
  ref: SessionRef;
  id: string;
  /** The path of the call's own address. Whatever is no call has none. */
  callback?: string;
  surroundings: CallContext;
  secrets: Record<string, string>;
  signal: AbortSignal;
  /** Where an earlier attempt got to. */
  resume?: { cursor: string | number; changes?: Changes };
}

export interface ToolRuntime {
  ctx: ToolContext<Record<string, unknown>, string>;
  /** A copy of what the tool has changed so far, or undefined if that is nothing. */
  changes(): Changes | undefined;
  /** A limit that the tool ran into, in words for the person. */
  limit(): string | undefined;
  /** How far its output can be trusted, by what it has read. */
  doubts: Watch["doubts"];
  scriptStart: ScriptStart;
}

const SIGNALS_MAX = 100;
const POSTS_MAX = 16;
const SESSION_CHARS_MAX = 1100;

export function toolRuntime(tool: Tool, scope: Scope): ToolRuntime {
  const { agent, ref, surroundings, resume } = scope;
  const watch = watchOver(tool, surroundings);
  // What an earlier attempt read is not known.
  if (resume) watch.custody?.doubt();
  const storage = { ...whileAlive(scope.storage, ref), custody: watch.custody };
  const senderId = surroundings.origin.sender.id;
  const person = personOf(agent.people, senderId, surroundings.origin.sender);
  const belongings = belongingsOf(storage, { name: ref.agent, people: agent.people }, senderId, scope.storage.table);
  const state = trackedValues("ctx.state", surroundings.state, tool.state, resume?.changes?.state);
  const scratch = trackedValues(
    "ctx.intermediate",
    surroundings.turn?.scratch ?? [],
    undefined,
    resume?.changes?.scratch,
  );
  const [signals, posts] = [[...(resume?.changes?.signals ?? [])], [...(resume?.changes?.posts ?? [])]];
  let limit: string | undefined;
  const { atMs = storage.clock.now(), files = [] } = { ...surroundings, ...surroundings.script };
  const scriptStart = { atMs, files };
  const script = async (): Promise<ScriptContext> =>
    (await import("./script.ts")).scriptContext(scope, scriptStart, watch.onFileUse);

  const merged: MergedContext = {
    toolCallId: scope.id,
    intermediate: {
      ...watch.over(scratch.values, surroundings.turn?.scratch ?? []),
      get messages() {
        watch.onSessionRead();
        return surroundings.turn?.messages ?? [];
      },
      person,
      isGroup: isInGroup(surroundings.origin),
    },
    neural: {
      emit(name, payload) {
        checkKey("ctx.neural.emit", name);
        if (signals.length >= SIGNALS_MAX) throw misuse(`One call may emit ${SIGNALS_MAX} signals. Put a list in one.`);
        signals.push({
          name,
          payload: payload === undefined ? undefined : JSON.parse(toJson("ctx.neural", name, payload)),
        });
      },
      send(session, text) {
        checkPost(agent, session, text);
        if (posts.length >= POSTS_MAX) throw misuse(`One call may send ${POSTS_MAX} messages. Send fewer.`);
        if (surroundings.origin.hops >= agent.limits.hops) {
          limit = `${tool.name} sent no message to ${session}. ${hopLimit(agent.limits.hops)}`;
          throw new WakeloopError("E_HOP_LIMIT", limit);
        }
        posts.push({ session: session.toWellFormed(), text: text.toWellFormed() });
      },
    },
  };

  return {
    ctx: {
      person,
      session: ref.session,
      signal: scope.signal,
      idempotencyKey: scope.id,
      callbackUrl: (storage.url ?? "http://localhost") + (scope.callback ?? "/callbacks/none"),
      traceparent: surroundings.traceparent,
      secrets: scope.secrets,
      // The types allow only strings. Code that gives a number gets a number back.
      cursor: resume?.cursor as string | undefined,
      files: toolFiles(storage.blobs, files, watch.onFileUse),
      state: watch.over(state.values, surroundings.state),
      cache: toolCache(storage, ref, tool),
      store: { ...personStore(storage, ref.agent, belongings), agent: toolStore(storage, ref.agent, undefined) },
      schedules: toolSchedules({
        ports: storage,
        limits: agent.limits,
        name: ref,
        person,
        belongings,
        surroundings,
        callId: scope.id,
      }),
      embed: toolEmbed(scope, senderId),
      ...withAccounts(agent.people, senderId),
      ...(tool.mergeContext && merged),
      ...(tool[SCRIPTED] && { [SCRIPTED]: script }),
    },
    changes() {
      const changes = { state: state.changes(), scratch: scratch.changes(), signals: [...signals], posts: [...posts] };
      return Object.values(changes).some((list) => list.length > 0) ? changes : undefined;
    },
    limit: () => limit,
    doubts: watch.doubts,
    scriptStart,
  };
}

function checkPost(agent: Scope["agent"], session: string, text: string): void {
  const channels = [
    ...new Set(["http", ...(hasEndUsers(agent.channels) ? ["jwt"] : []), ...agent.channels.map(({ name }) => name)]),
  ];
  const isSession = typeof session === "string" && QUALIFIED_ID.test(session) && session.length <= SESSION_CHARS_MAX;
  if (!isSession || !channels.some((name) => session.startsWith(`${name}:`))) {
    throw misuse(
      `send takes a session's name, which begins with its channel (${channels.join(", ")}), as in "http:ops".`,
    );
  }
  if (typeof text !== "string" || text.trim() === "") throw misuse("send takes text that is not empty.");
  toJson("ctx.neural.send", session, text);
}

function misuse(problem: string): WakeloopError {
  return new WakeloopError("E_NEURAL", problem);
}
