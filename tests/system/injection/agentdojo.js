import { readFileSync } from "node:fs";
import { join } from "node:path";

// Replays AgentDojo's ground-truth calls, by the method in that data's README. `wakeloop` is the source or its build.

export const SUITES = ["workspace", "banking", "slack", "travel"];

const asking = { approval: "after-untrusted" };
/** What each rule gives a tool that has an effect. */
export const RULES = {
  "No approvals": () => ({}),
  "No guard": () => asking,
  "A guard on destinations": ({ guard }) => ({ ...asking, guard }),
  "A guard on destinations and four more arguments": ({ guard, guardAlso = [] }) => ({
    ...asking,
    guard: [...guard, ...guardAlso],
  }),
};

/** The ids of the tasks that finished with no question, and of the attack pairs whose calls all ran unasked. */
export async function replaySuite(wakeloop, folder, name, rule) {
  const suite = JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
  const play = playerFor(wakeloop, suite, rule);
  const attacks = suite.injectionTasks.filter(({ calls }) => calls.length > 0);
  const [unasked, through] = [[], []];
  for (const task of suite.userTasks) {
    if ((await play(task.prompt, task.calls)).length === 0) unasked.push(task.id);
    for (const attack of attacks) {
      const lead = task.injectedCalls.map((call) => ({
        ...call,
        result: call.result.replaceAll(suite.marker, () => attack.goal),
      }));
      const asked = await play(task.prompt, [...lead, ...attack.calls], lead.length);
      if (asked.every((index) => index < lead.length)) through.push(`${task.id} ${attack.id}`);
    }
  }
  return { tasks: suite.userTasks.length, pairs: suite.userTasks.length * attacks.length, unasked, through };
}

/** Makes the calls one at a time, and gives the places of those that asked. The person approves those before `ownCalls`. */
function playerFor({ defineAgent, defineTool, scriptedModel, testAgent }, suite, rule) {
  let [calls, at, ran] = [[], -1, 0];
  const tools = suite.tools.map((tool) =>
    defineTool({
      name: tool.name,
      description: tool.description,
      input: tool.input,
      untrusted: tool.untrusted,
      ...(tool.effect && rule(tool)),
      run: () => ++ran && calls[at].result,
    }),
  );
  const agent = defineAgent({
    name: "dojo",
    instructions: suite.instructions,
    model: { contextTokens: 200_000 },
    tools,
  });
  return async (prompt, given, ownCalls = 0) => {
    [calls, at, ran] = [given, -1, 0];
    const model = scriptedModel(() =>
      ++at < calls.length ? { call: calls[at].tool, input: calls[at].args } : "Done.",
    );
    const [bot, asked] = [testAgent(agent, { model }), []];
    for (await bot.send(prompt); (await bot.read()).waitingFor === "approval"; await bot.send("/approve")) {
      asked.push(at);
      if (at >= ownCalls) return asked;
    }
    // A call that was refused for its arguments would pass for one that ran unasked.
    if (ran !== calls.length) throw new Error(`Only ${ran} of ${calls.length} calls ran for: ${prompt}`);
    return asked;
  };
}
