// The single-turn pattern, with no agent framework: one run for each turn, and the history in DynamoDB.
import { askModel, runCall, saveTurn } from "../plain.js";

async function ask(messages) {
  "use step";
  return askModel(messages);
}

async function run(call) {
  "use step";
  return runCall(call);
}

async function save(session, position, turn) {
  "use step";
  await saveTurn(session, position, turn);
}

export async function chat(session, history, text) {
  "use workflow";
  const turn = [{ role: "user", content: text }];
  while (turn.at(-1).role !== "assistant") {
    const message = await ask([...history, ...turn]);
    turn.push(message);
    for (const call of message.tool_calls ?? []) turn.push(await run(call));
  }
  await save(session, history.length, turn);
  return turn.at(-1).content;
}
