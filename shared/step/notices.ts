import { WakeloopError } from "../errors.ts";
import type { Reply } from "../session/record.ts";
import { count } from "../text/cut.ts";

/** Something that Wakeloop, and not the model, tells the person. */
export type Notice = Pick<Reply, "text" | "error">;

function failure(code: `E_${string}`, text: string): Notice {
  return { text: new WakeloopError(code, text).message, error: code };
}

const tokenLimit = (limit: number): string => `its limit of ${count(limit, "token")}`;
const RAISE_TOKENS = "Ask for less at once, or raise limits.tokensPerTurn.";

export const NOTICES = {
  stopped: { text: "Stopped." },
  nothingToStop: { text: "Nothing is running, so there is nothing to stop." },
  cleared: { text: "Started a new conversation." },

  nothingToApprove: { text: "No such approval is open." },
  notYourApproval: { text: "That approval is not yours to answer, so it stays open." },
  approvalExpired: (tool: string) => ({
    text: `The request to run ${tool} has expired, so it did not run. Ask for it again.`,
  }),

  toolLimit: (text: string) => failure("E_TOOL_LIMIT", text),
  stepLimit: (limit: number) =>
    failure(
      "E_STEP_LIMIT",
      `This turn reached its limit of ${count(limit, "step")}. Send a message to go on, or raise limits.stepsPerTurn.`,
    ),
  tokenLimit: (limit: number) => failure("E_TOKEN_LIMIT", `This turn reached ${tokenLimit(limit)}. ${RAISE_TOKENS}`),
  readingLimit: (limit: number, tool: string, left: string) =>
    failure(
      "E_TOKEN_LIMIT",
      `${left} from ${tool} were not read, to keep this turn within ${tokenLimit(limit)}. ${RAISE_TOKENS}`,
    ),
  tooLarge: (tokens: number, window: number) =>
    failure(
      "E_PROMPT_TOO_LARGE",
      `This turn needs about ${count(tokens, "token")}, which leaves no room for an answer in a window of ` +
        `${window.toLocaleString("en-US")}. Send a shorter message, or raise model.contextTokens.`,
    ),
  modelRefused: (reason: string) =>
    failure(
      "E_MODEL_REFUSED",
      `The model failed (${reason}). Check its settings and account, then send your message again.`,
    ),
  modelUnavailable: (reason: string, tries: number) =>
    failure(
      "E_MODEL_UNAVAILABLE",
      `The model failed ${count(tries, "time")} (${reason}). Send your message again later.`,
    ),
  crashed: failure(
    "E_STEP_CRASHED",
    "This turn was given up, because the same step was cut off three times. Send your message again, " +
      "and if this repeats, read the step function's logs.",
  ),
} satisfies Record<string, Notice | ((...args: never[]) => Notice)>;
