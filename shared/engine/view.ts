import { imagesOf, textOf } from "./input.ts";
import type { LogRecord } from "./record.ts";
import { type Call, latestCalls, type SessionState, valuesRead } from "./state.ts";
import type { Linker, StoredFile } from "./stored-file.ts";
import { hasWait, type Wait, waitsOf } from "./waits.ts";

export interface ChatFile {
  name: string;
  type: string;
  /** It needs no token, and expires. */
  url: string;
}

export interface ChatMessage<Output = unknown> {
  id: string;
  role: "user" | "assistant";
  text: string;
  /** The answer as a value, where the agent has `output`. */
  output?: Output;
  images?: number;
  files?: ChatFile[];
  error?: string;
  /** The id of the message whose place it takes. */
  replaces?: string;
}

export function hasFiles({ events }: LogRecord): boolean {
  return events.some((event) =>
    "message" in event ? event.message.files : event.kind === "said" && event.reply.files,
  );
}

export function linked(files: readonly StoredFile[] | undefined, linker: Linker | undefined): ChatFile[] {
  return (files ?? []).flatMap((file) => {
    const url = linker?.(file);
    return url === undefined ? [] : { name: file.name, type: file.type, url };
  });
}

/** What a record adds to the chat window. */
export function chatMessages({ events }: LogRecord, linker?: Linker): ChatMessage[] {
  const filesIn = (message: { files?: StoredFile[] }): Pick<ChatMessage, "files"> => {
    const files = linked(message.files, linker);
    return files.length > 0 ? { files } : {};
  };
  return events.flatMap((event): ChatMessage[] => {
    if ("message" in event) {
      const { run, isBounce, errand } = event.message;
      if ((run && event.kind !== "triggered") || isBounce || (errand && errand.kind !== "task")) return [];
      const images = imagesOf(event.message).length;
      const error = event.kind === "commanded" && event.refusal;
      return [
        {
          id: event.message.id,
          role: "user",
          text: (event.kind === "edited" && !event.isRest ? "(edited) " : "") + textOf(event.message),
          ...(images > 0 && { images }),
          ...filesIn(event.message),
          ...(error && { error }),
          ...(event.message.replaces?.messageId && { replaces: event.message.replaces.messageId }),
        },
      ];
    }
    if (event.kind !== "said") return [];
    const { id, text, typed, error } = event.reply;
    return [
      {
        id,
        role: "assistant",
        text,
        ...(typed && { output: JSON.parse(typed) }),
        ...filesIn(event.reply),
        ...(error && { error }),
      },
    ];
  });
}

/** One line on what the session is doing. `statuses` holds the latest progress of running calls, by call id. */
export function progressLine(
  state: SessionState,
  statuses: ReadonlyMap<string, string>,
  isThinking = false,
): string | undefined {
  const waits = waitsOf(state);
  const jobs = waits.flatMap((wait) =>
    wait.kind === "job" || (wait.kind === "parked" && wait.job && !wait.waitingFor)
      ? `${("call" in wait ? wait.call : wait.request).tool} ${statuses.get(wait.key) ?? "running"} in the background`
      : [],
  );
  return [...turnProgress(state, waits, statuses, isThinking), ...jobs].join(", ") || undefined;
}

function turnProgress(
  state: SessionState,
  waits: readonly Wait[],
  statuses: ReadonlyMap<string, string>,
  isThinking: boolean,
): string[] {
  if (state.turn === undefined) return [];
  if (state.turn.stopping !== undefined) return ["stopping"];
  if (hasWait(waits, "pause")) return ["paused"];
  if (hasWait(waits, "retry")) return ["trying the model again"];
  const isModelsTurn = hasWait(waits, "model");
  if (isThinking && !isModelsTurn) return ["thinking"];
  const working = waits.flatMap((wait) =>
    wait.kind === "parked" && !wait.job && !wait.waitingFor ? wait.request.tool : [],
  );
  const lines = [
    ...latestCalls(state).flatMap((call) => callProgress(call, statuses.get(call.id))),
    ...[...new Set(working)].map((tool) => {
      const { length } = working.filter((each) => each === tool);
      return `${tool} running${length > 1 ? ` ${length} times` : ""}`;
    }),
  ];
  return isModelsTurn && lines.length === 0 ? ["thinking"] : lines;
}

function callProgress(call: Call, status: string | undefined): string[] {
  switch (call.state) {
    case "awaiting-approval":
    case "parked":
    case "calling":
      return [];
    case "running":
      return [`${call.tool} ${status ?? "running"}`];
    case "reading": {
      const { round, source } = call.reading;
      return [`${call.tool} ${valuesRead(call)}/${source.values} ${round === 1 ? "read" : "notes condensed"}`];
    }
    case "settled": {
      const { chunks } = call.result;
      return chunks === undefined ? [] : [`${call.tool} ${chunks.read}/${chunks.total} read`];
    }
  }
}
