import { openai } from "@ai-sdk/openai";
import { getRun, resumeHook, start } from "workflow/api";
import { DESCRIPTION, INSTRUCTIONS, MODEL } from "../../agents/task.js";
import { handlerOf } from "./platform.js";

globalThis.AI_SDK_DEFAULT_PROVIDER = openai;

const CHAT = { workflowId: "workflow//./vercel/session-workflow//chat" };
const SETTINGS = { model: MODEL, instructions: INSTRUCTIONS, description: DESCRIPTION };

export const handler = handlerOf({
  flow: () => import("../dist/session/flow.mjs"),

  async post({ session, text, runId }) {
    if (runId === undefined) return (await start(CHAT, [session, text, SETTINGS])).runId;
    await resumeHook(session, text);
    return runId;
  },

  async get({ runId }) {
    for await (const answer of getRun(runId).getReadable({ startIndex: -1 })) return answer;
  },
});
