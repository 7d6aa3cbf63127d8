import { abridge } from "../../../shared/base/text/cut.ts";
import type { Move } from "./script.ts";

const WHEN = /\b(in|every) (\d+ ?[a-z]+)|\b(?:(today|tomorrow|[a-z]+day) )?at (\d\d?:\d\d)/i;

/** The demo model's move for a beat, a reminder that is due, or a plain request about reminders. */
export function onSchedules(text: string, tools: readonly string[]): Move | undefined {
  const heartbeat = /^\[The heartbeat "([\w-]+)"/.exec(text)?.[1];
  if (heartbeat !== undefined) return { text: `The heartbeat "${heartbeat}" ${news(text)}` };
  if (text.startsWith("[A reminder")) return { text: `Reminder: ${text.slice(text.indexOf("\n\n")).trim()}` };

  const [tool, input] = callFor(text) ?? [];
  return tool !== undefined && tools.includes(tool) ? { tool, arguments: JSON.stringify(input) } : undefined;
}

function news(text: string): string {
  const results = [...text.matchAll(/^<(before|earlier|now)>$(.*?)^<\/\1>$/gms)].map(([, , result = ""]) =>
    JSON.stringify(abridge(result.trim(), 40)),
  );
  if (results.length === 0) return "fired.";
  return results.length === 1 ? `has its first result: ${results[0]}.` : `went from ${results.join(" to ")}.`;
}

function callFor(text: string): [tool: string, input: object] | undefined {
  const id = /^cancel\b.*\b([0-9a-f]{8})\b/i.exec(text)?.[1];
  if (id !== undefined) return ["cancel_reminder", { id }];
  if (/\b(list|show|my) reminders\b/i.test(text)) return ["list_reminders", {}];

  const wish = /^(?:please )?remind me\b(.*)/is.exec(text)?.[1] ?? "";
  const [match, way, span, day = "", time] = WHEN.exec(wish) ?? [];
  if (match === undefined) return undefined;
  const when = way ? { [way.toLowerCase()]: span } : { at: `${day} ${time}`.trim() };
  return ["create_reminder", { text: wish.replace(match, "").trim().replace(/^to /, ""), ...when }];
}
