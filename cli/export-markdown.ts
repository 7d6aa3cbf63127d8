import { isRerun } from "../shared/engine/inner-calls.ts";
import { isTriggered, type Sender, textOf } from "../shared/engine/input.ts";
import type { Event } from "../shared/engine/record.ts";
import { type ChatEntry, entriesAt } from "../shared/inspect/chat.ts";
import { describeFile } from "../shared/inspect/files.ts";
import { forwards } from "../shared/inspect/records.ts";
import { preview } from "../shared/inspect/timeline-known.ts";
import type { Storage } from "../shared/storage/items.ts";
import type { SessionRef } from "../shared/storage/keys.ts";

/** The chat, with what schedules asked and a line for each call and file. `onGap` is told of each record that cannot be read. */
export async function* asMarkdown(storage: Storage, ref: SessionRef, onGap: () => void): AsyncGenerator<string> {
  yield `# ${code(ref.session)}\n`;
  for await (const record of forwards(storage, ref, 1)) {
    if (record.problem !== undefined) {
      onGap();
      yield `\nRecord ${record.seq} is unreadable. ${record.problem}\n`;
    }
    for (const [index, event] of record.events.entries()) {
      const messages = entriesAt(record, index).map((entry) => showEntry(ref.agent, entry));
      for (const block of [...messages, ...besideChat(event)]) yield `\n${block}\n`;
    }
  }
}

function showEntry(agent: string, { sender, staff, trigger, atMs, text, files = [] }: ChatEntry): string {
  const author = staff ? `${nameOf(staff)} in the agent's place` : sender ? nameOf(sender) : code(agent);
  const who = trigger === undefined ? author : `Trigger ${code(trigger)}`;
  return message(
    who,
    atMs,
    [text, ...files.map((file) => `File: ${code(describeFile(file))}`)].filter(Boolean).join("\n\n"),
  );
}

function nameOf({ id, name }: Sender): string {
  return name ? `${code(id)} (${code(name)})` : code(id);
}

function besideChat(event: Event): string[] {
  if (event.kind === "posted" && event.post.errand?.kind === "task") return [`- Started ${code(event.session)}`];
  if (event.kind === "commanded" && event.message.errand?.kind === "verdict") {
    const { isApproved, code: request } = event.message.errand;
    return [`- Request #${request} was ${isApproved ? "approved" : "denied"} by ${nameOf(event.message.sender)}`];
  }
  if (event.kind === "received" && event.message.replaces)
    return ["- This takes the place of an earlier message, and of all that followed that"];
  if (event.kind === "released") return ["- The takeover ended"];
  // A trigger's message only repeats its events, which are in the chat.
  if (event.kind === "received" && event.message.run !== undefined && !isTriggered(event.message))
    return [message(`Schedule ${code(event.message.run.schedule)}`, event.message.atMs, textOf(event.message))];
  if (event.kind === "gave") return event.files.map((file) => `- A tool made ${code(describeFile(file))}`);
  if (event.kind !== "answered" && event.kind !== "called") return [];
  const verb = event.kind === "called" ? "The code called" : "Called";
  return event.calls
    .filter((call) => !isRerun(call))
    .map((call) => `- ${verb} ${code(call.tool)} with ${code(preview(call.arguments) || "{}")}`);
}

/** As a quotation, a message cannot pass for another's heading, or leave a fence open. */
function message(who: string, atMs: number, text: string): string {
  const quoted = text.split(/\r?\n/).map((line) => (line === "" ? ">" : `> ${line}`));
  return `## ${who}, ${new Date(atMs).toISOString()}\n\n${quoted.join("\n")}`;
}

function code(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, pad] = ["`".repeat(longest + 1), longest > 0 ? " " : ""];
  return fence + pad + text.replace(/\s+/g, " ") + pad + fence;
}
