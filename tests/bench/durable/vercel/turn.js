import { getRun, start } from "workflow/api";
import { loadHistory } from "../plain.js";
import { handlerOf } from "./platform.js";

const CHAT = { workflowId: "workflow//./vercel/turn-workflow//chat" };

export const handler = handlerOf({
  flow: () => import("../dist/turn/flow.mjs"),
  post: async ({ session, text }) => (await start(CHAT, [session, await loadHistory(session), text])).runId,
  get: ({ runId }) => getRun(runId).returnValue,
});
