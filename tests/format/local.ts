import { onTestFinished } from "vitest";
import { folderWith } from "../support/folders.ts";
import { agentSource } from "../support/processes.ts";
import { strictModel } from "../support/strict-model.ts";

const TOOLS = `memory(), reminders(), defineTool({
  name: "count", description: "Counts.", idempotent: true,
  async *run(_input, { cursor }) {
    if (cursor !== undefined) return "Two, after " + cursor + ".";
    yield toolReturn("One.", { cursor: "first" });
    // It is shown only once the cursor before it has been saved.
    await new Promise((resolve) => setTimeout(resolve, 3000));
    yield toolReturn("Counting", { category: "progress" });
    await new Promise(() => {});
  },
})`;

export const LETTER = `${"A long letter.\n".repeat(2400)}Yours.`;

/** The project that each sample's data folder belongs to. `stalls(text)` keeps the model from answering. */
export async function localProject(stalls = () => false) {
  const model = await strictModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (stalls(content)) return new Promise(() => {});
    const call = /Call (\{.*\})$/.exec(content)?.[1];
    if (role === "tool") return `Result: ${content}`;
    return call ? JSON.parse(call) : `Heard: ${content.split("\n").at(-1)}`;
  });
  onTestFinished(model.close);
  const prelude = 'import { memory } from "wakeloop/tools";';
  return { model, cwd: folderWith({ "agent.ts": agentSource({ model, prelude, tools: TOOLS }) }) };
}
