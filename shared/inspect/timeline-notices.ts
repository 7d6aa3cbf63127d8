import { count } from "../base/text/cut.ts";
import type { Errand, Message } from "../engine/input.ts";
import type { Event } from "../engine/record.ts";
import { describeFile } from "./files.ts";
import { nameOf } from "./names.ts";
import { preview, previewMessage } from "./timeline-known.ts";
import type { NoticeSpan } from "./timeline-types.ts";

const STOPPED_BY = {
  stop: "/stop",
  new: "/new",
  message: "a message that came instead of an approval",
  expiry: "an approval that expired",
  takeover: "a takeover",
};

const HOOKED = {
  beforeTool: { changed: "changed a call's input", refused: "denied a call", failed: "failed, so a call did not run" },
  afterTool: {
    changed: "changed a call's output",
    refused: "withheld a call's output",
    failed: "failed on a call's output",
  },
  beforeReply: { changed: "changed a reply", refused: "withheld a reply", failed: "failed, so a reply was not sent" },
};

function listed(names: string[]): string {
  return names.length > 20 ? count(names.length, "tool") : names.join(", ") || "none";
}

/** What an operator is told of an event that takes no time, if anything. */
export function noticeOf(event: Event): [topic: NoticeSpan["topic"], text: string] | undefined {
  switch (event.kind) {
    case "commanded":
      if (event.message.errand !== undefined) return errandNotice(event.message, event.message.errand);
      if (event.refusal !== undefined)
        return ["other", `A message from ${nameOf(event.message.sender)} was refused with ${event.refusal}.`];
      return ["command", `${nameOf(event.message.sender)}: ${previewMessage(event.message)}`];
    case "edited": {
      const what = event.isRest ? "sent the rest of a long message" : "edited a message";
      return ["other", `${nameOf(event.message.sender)} ${what}: ${previewMessage(event.message)}`];
    }
    case "configured":
      return event.allowedTools && ["other", `Of the tools with "when", it has ${listed(event.allowedTools)}.`];
    case "hooked":
      return [
        event.verdict === "failed" ? "failure" : "hook",
        `${event.hook} ${HOOKED[event.hook][event.verdict]}${event.rewritten ? `: ${preview(event.rewritten)}` : "."}`,
      ];
    case "gave":
      return ["file", event.files.map(describeFile).join(", ")];
    case "rejected":
      return ["retry", `The answer was not sent, because ${event.problem}.`];
    case "stopping":
      return ["other", `Stopped by ${STOPPED_BY[event.cause]}.`];
    case "turn-ended":
      return event.fault === undefined ? undefined : ["failure", event.fault];
    case "rewound":
      return ["other", "A message was edited or asked again, so the next turn's history is cut back to it."];
    case "cleared":
      return ["other", "The history was cleared."];
    case "alerted":
      return ["other", "An owner is told of a failure that needs a person."];
    case "withdrawn":
      return ["other", "A message that was still waiting was stopped, or gave way to its schedule's next run."];
    case "tainted":
      return ["other", "The prompt now holds untrusted text."];
    case "exposed":
      return ["other", "The prompt now holds outside content, so guarded values are traced."];
    case "received":
      return event.message.errand?.kind === "reply"
        ? ["other", `${nameOf(event.message.sender)} answers in the agent's place.`]
        : undefined;
    case "delegated":
      return ["other", `A sub-agent used ${count(event.tokens, "token")}, which count toward this turn.`];
    case "assigned":
      return ["other", `This is a sub-agent of ${event.session}.`];
    case "taken-over": {
      const { code, hasCome } = event.takeover;
      return [
        "other",
        hasCome ? `A person has taken over, as case #${code}.` : `A person is called, as case #${code}.`,
      ];
    }
    case "released":
      return [
        "other",
        `The takeover is over, and ${count(event.messageIds.length, "message")} of it go into the history.`,
      ];
    case "posted":
      if (event.post.errand !== undefined) return undefined;
      return ["other", `A tool wrote to ${event.session}: ${previewMessage(event.post)}`];
    case "compacted":
      return ["compaction", `A summary replaced ${count(event.turns, "turn")} and ${count(event.rounds, "round")}.`];
    case "compaction-failed":
      return ["failure", "The compaction failed, so the oldest turns are left out of this turn's prompts."];
    case "unprepared": {
      const failures = event.tools.map(({ tool, reason }) => `The prepare of ${tool} failed: ${reason}`);
      return failures.length > 0 ? ["failure", failures.join("\n")] : undefined;
    }
    case "images-hidden":
      return [
        "retry",
        `The request is made again without ${event.scope === "all" ? "images" : "earlier turns' images"}.`,
      ];
    case "fell-back":
      return ["retry", `The turn goes on without the ${event.from}: ${event.reason}`];
    case "stripped":
      return [
        "retry",
        `The provider refused ${event.what === "images" ? "images" : "its reasoning state"}, which later prompts leave out.`,
      ];
    case "withheld":
      return ["failure", "The provider refused this turn's content, which later prompts leave out."];
    case "undelivered":
      return ["failure", `The platform reported that a reply never arrived: ${event.reason}`];
    case "ran":
      return event.report.outcome === "failed" ? ["failure", event.report.problem ?? "The run failed."] : undefined;
    case "reading-started":
      return event.reading.round > 1
        ? ["other", `The notes are condensed, in round ${event.reading.round}.`]
        : undefined;
    default:
      return undefined;
  }
}

function errandNotice({ sender, from }: Message, errand: Errand): ["other", string] | undefined {
  if (errand.kind === "verdict")
    return ["other", `${nameOf(sender)} ${errand.isApproved ? "approved" : "denied"} request #${errand.code}.`];
  if (errand.kind === "ask") return ["other", `Request #${errand.code} has come from ${from}.`];
  if (errand.kind === "case") return ["other", `Case #${errand.code} has come from ${from}.`];
  if (errand.kind === "relay") return ["other", `${nameOf(sender)} has written in case #${errand.code}.`];
  if (errand.kind === "close") return ["other", `#${errand.code} is over.`];
  if (errand.kind === "takeover") return ["other", `${nameOf(sender)} steps in.`];
  if (errand.kind === "release") return ["other", `${nameOf(sender)} handed the conversation back.`];
  if (errand.kind === "cancel") return ["other", `${from} stopped this sub-agent.`];
  return errand.kind === "unreachable"
    ? ["other", `The conversation for #${errand.code} could not be reached.`]
    : undefined;
}
