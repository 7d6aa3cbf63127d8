import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/folders.ts";
import { agentSource, dev, wakeloop } from "../support/processes.ts";
import { strictModel } from "../support/strict-model.ts";

const ESCAPES = "\u001b]0;title\u0007\u001b[2J\u009b31m\u202egnirts\u2066\u007f\r";
const OBEYED = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/u;

test("trace and export read a session beside a running host and without one, and print no escape", async () => {
  const model = await strictModel(({ messages }) =>
    messages.at(-1).role === "tool" ? `Said ${ESCAPES}` : { call: "echo", input: { text: ESCAPES } },
  );
  onTestFinished(model.close);
  const tools = `defineTool({ name: "echo", description: "Echoes.", run: () => ${JSON.stringify(`Echo ${ESCAPES}.`)} })`;
  const cwd = folderWith({ "agent.ts": agentSource({ model, tools }) });
  const [host, id] = [await dev(cwd), "ops\u001b[2J\u009b\u202e"];
  for (const turn of ["one", "two"]) {
    await host.post(id, { id: turn, text: `${turn} ${ESCAPES}.` });
    await host.answered(id, turn);
  }
  const print = async (command, ...args) => {
    const { code, stdout, stderr } = await wakeloop([command, `http:${id}`, ...args], { cwd });
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).not.toMatch(OBEYED);
    return stdout;
  };

  const latest = await print("trace", "--limit", "1");
  expect(latest).toMatch(/> two .*answered in.*wait queue.*model ask.*tool echo ok.*-> Echo.*model ask.*reply/s);
  const [before, address, callId] = [/--before (\S+)/, /.*model ask (\S+)/s, /(call_\w+)/].map(
    (find) => find.exec(latest)[1],
  );
  const { turns, session } = JSON.parse(await print("trace", "--before", before, "--json"));
  expect([session, ...turns.map(({ request }) => request)]).toEqual([`http:${id}`, `one ${ESCAPES}.`]);
  await host.kill("SIGTERM");

  expect(await print("trace", "--prompt", address)).toMatch(/Reported: .*the very prompt.*== system, instructions/s);
  const { segments } = JSON.parse(await print("trace", "--prompt", address, "--json"));
  const sent = model.requests
    .at(-1)
    .messages.map((message) => message.content || message.tool_calls[0].function.arguments);
  expect(segments.filter(({ role }) => role !== "definition").map(({ text }) => text)).toEqual(sent);
  expect(await print("trace", "--output", callId)).toContain("== result at 0\n  Echo");

  expect(await print("export")).toMatch(/> one .*Called `echo`.*> Said .*> two /s);
  const { records } = JSON.parse(await print("export", "--json"));
  expect(records[1].outputs[0].pieces[0].text).toBe(`Echo ${ESCAPES}.`);

  const unknown = await wakeloop(["export", `nobody${ESCAPES}`], { cwd });
  expect(unknown).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining('"wakeloop sessions"') });
  expect(unknown.stderr).not.toMatch(OBEYED);
});
