// One durable execution for each turn. AWS asks that every query and request be a step.
import { withDurableExecution } from "@aws/durable-execution-sdk-js";
import { askModel, loadHistory, runCall, saveTurn } from "../plain.js";

export const handler = withDurableExecution(async ({ session, text }, context) => {
  const history = await context.step("load", () => loadHistory(session));
  const turn = [{ role: "user", content: text }];
  while (turn.at(-1).role !== "assistant") {
    const message = await context.step("ask", () => askModel([...history, ...turn]));
    turn.push(message);
    for (const call of message.tool_calls ?? []) turn.push(await context.step("call", () => runCall(call)));
  }
  await context.step("save", () => saveTurn(session, history.length, turn));
  return turn.at(-1).content;
});
