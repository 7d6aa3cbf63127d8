import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { agentSource, dev, until, wakeloop } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";

async function project(tools, respond) {
  const model = await strictModel(respond);
  onTestFinished(model.close);
  return { model, cwd: folderWith({ "agent.ts": agentSource({ model, tools }) }) };
}

test("what run prefetched is in its place after a kill, and in no other session", async () => {
  const tools = `defineTool({ name: "open", description: "Open.", promptPosition: ["before-input"],
    formatPrompt: ({ state }) => state.get("ticket"), run: (_, ctx) => ctx.state.set("ticket", "TICKET 7") })`;
  const { model, cwd } = await project(
    tools,
    (_request, count) => [{ call: "open" }, new Promise(() => {})][count - 1] ?? "Done.",
  );
  const first = await dev(cwd);
  await first.post("s", { id: "one", text: "Open it." });
  await until(() => model.requests.length === 2);
  await first.kill();

  const second = await dev(cwd);
  await second.answered("s", "one");
  expect(model.requests[2].messages.slice(1, 4)).toEqual([
    { role: "user", content: "TICKET 7" },
    { role: "user", content: expect.stringMatching(/^\[Sent on/) },
    { role: "user", content: "Open it." },
  ]);
  await second.post("other", { id: "one", text: "Anything?" });
  await second.answered("other", "one");
  expect(textOf(model.requests[3])).not.toContain("TICKET");
});

test("a changing after-input section leaves the tools and the messages before it byte for byte", async () => {
  const tools = `defineTool({ name: "tick", description: "Tick.", promptPosition: ["after-input"],
    formatPrompt: ({ state }) => "TICKS " + (state.get("n") ?? 0), run: (_, { state }) => state.set("n", (state.get("n") ?? 0) + 1) })`;
  const { model, cwd } = await project(tools, (_request, count) => (count % 3 === 0 ? "Done." : { call: "tick" }));
  await wakeloop(["chat"], { cwd, input: "one\ntwo\nthree\n" });
  expect(model.requests).toHaveLength(9);
  expect(textOf(model.requests[8])).toContain("TICKS 6");
  for (const [index, { tools: specs, messages }] of model.requests.slice(0, -1).entries()) {
    const [next, at] = [model.requests[index + 1], messages.findIndex(({ content }) => content?.startsWith("TICKS"))];
    expect(JSON.stringify([next.tools, next.messages.slice(0, at)])).toBe(
      JSON.stringify([specs, messages.slice(0, at)]),
    );
  }
});

test("an approval outlives the process that asked for it", async () => {
  const tools = 'defineTool({ name: "launch", description: "Launch.", approval: "always", run: () => "Launched." })';
  const { cwd } = await project(tools, ({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).content : { call: "launch" },
  );
  const asked = await wakeloop(["run", "Launch it."], { cwd });
  expect(asked).toMatchObject({ code: 2, stdout: expect.stringContaining("May I run this?") });
  const session = JSON.parse(/--session (".*")/.exec(asked.stderr)[1]);
  expect(await wakeloop(["run", "/approve", "--session", session], { cwd })).toMatchObject({
    code: 0,
    stdout: "Launched.\n",
  });
});

test("a generator that never waits is still ended by its timeout", async () => {
  const tools = `defineTool({ name: "spin", description: "Spin.", timeoutSeconds: 0.5, *run() {
    for (;;) yield toolReturn("spinning", { category: "progress" });
  } })`;
  const { cwd } = await project(tools, ({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).content : { call: "spin" },
  );
  const { stdout, stderr } = await wakeloop(["run", "Spin."], { cwd });
  for (const text of [stdout, stderr]) expect(text).toContain("spin timed out after 0.5 s");
});
