import type { Agent } from "../../../shared/agent/define-agent.ts";
import { abridge } from "../../../shared/base/text/cut.ts";
import { render } from "../../../shared/base/text/render.ts";
import { changesIn, commitMessage, condense, noteOn } from "./changes.ts";
import { onSchedules } from "./schedules.ts";
import { onTable } from "./tables.ts";
import { inForm } from "./typed.ts";

export interface DemoRequest {
  messages: { role: string; content?: string | { text?: string }[] | null }[];
  tools?: { function: { name: string } }[];
}

export type Move = { text: string } | { tool: string; arguments: string };

export const REAL_MODEL_HINT = "For a real model, set OPENAI_MODEL and either OPENAI_API_KEY or OPENAI_BASE_URL.";

const ABOUT_CHANGES = /commit|diff|change|review|提交|变更|改动/i;

const FOR_THE_MODEL = / Tell the person the next run.*|^\[The file .* Write no link to it\.\]$/gm;

const SECTION = "[Section] ";

/** The demo speaks Chat Completions alone, and needs a mark to tell the person's message from a section after it. */
export function forDemo(agent: Agent): Agent {
  const tools = agent.tools.map((tool): Agent["tools"][number] => ({
    ...tool,
    formatPrompt(request) {
      const text = render(tool.formatPrompt?.(request) || "");
      return request.position === "after-input" && text.trim() !== "" ? SECTION + text : text;
    },
  }));
  return { ...agent, tools, model: { ...agent.model, api: "chat" } };
}

/** The demo model's next move. It understands nothing: it follows patterns, and quotes what the tools gave it. */
export function respond(request: DemoRequest): Move {
  const [move, [first]] = [moveFor(request), request.messages];
  return "text" in move && first?.role === "system" ? { text: inForm(textOf(first), move.text) } : move;
}

function moveFor({ messages, tools = [] }: DemoRequest): Move {
  const [previous, latest] = [messages.at(-2), messages.at(-1)];
  const isSection = previous?.role === "user" && latest?.role === "user" && textOf(latest).startsWith(SECTION);
  const last = isSection ? previous : latest;
  const text = last === undefined ? "" : textOf(last);
  // Its heading names the tool, which is no request to call that again.
  const report = /^\[Your background call .*? Its result:\]\n(.*)/s.exec(text)?.[1];
  if (report !== undefined) return { text: `A call has ended:\n\n${abridge(report, 500)}` };
  if (last?.role === "tool")
    return {
      text:
        commitMessage(changesIn(text)) ??
        `The tool answered:\n\n${abridge(text.replace(FOR_THE_MODEL, "").trim(), 500)}`,
    };

  const batch = tools.length === 0 ? /^<batch>$(.*)^<\/batch>$/ms.exec(text)?.[1] : undefined;
  if (batch !== undefined) return { text: notesOn(batch) };

  if (text.startsWith("<conversation>"))
    return { text: `Earlier: ${abridge(text.slice("<conversation>".length).trim(), 150)}` };

  const names = tools.map((tool) => tool.function.name);
  const known = onTable(text, names) ?? onSchedules(text, names);
  if (known !== undefined) return known;

  const words = text.split(/[^\w-]+/);
  const tool = names.find((name) => words.includes(name)) ?? (ABOUT_CHANGES.test(text) ? "git_diff" : "");
  if (names.includes(tool)) return { tool, arguments: /\{.*\}/s.exec(text)?.[0] ?? "{}" };

  const offers = [
    names.includes("git_diff") && "Ask me for a commit message.",
    names.includes("run_code") && "Attach a spreadsheet, and I will sum it and draw a chart.",
    names.includes("create_reminder") && 'Say "Remind me in 1 minute to stretch".',
    names.length > 0 && `Name a tool (${names.join(", ")}), with its arguments in JSON, and I will call it.`,
    REAL_MODEL_HINT,
  ];
  return {
    text: `I am the scripted demo model. You said: "${abridge(text, 60)}"\n\n${offers.filter(Boolean).join(" ")}`,
  };
}

function textOf({ content }: DemoRequest["messages"][number]): string {
  return Array.isArray(content) ? (content[0]?.text ?? "") : (content ?? "");
}

function notesOn(batch: string): string {
  const changes = changesIn(batch);
  if (changes.length === 0) return `This batch begins: ${abridge(batch.trim().replace(/\s+/g, " "), 30)}`;
  return (/^diff --git |^\[.*\)\]$/m.test(batch) ? changes : condense(changes)).map(noteOn).join("\n");
}
