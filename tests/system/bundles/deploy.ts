import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { Cleanup } from "../../../infra/local/cleanup.ts";
import { folderWith } from "../../support/folders.ts";
import { clientOf, TOKEN, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";
import { holdersOf, placesOf } from "./leaks.ts";
import { startStack } from "./stack.ts";

export const NOTE = "A note.";

/** The text that has the model make this call. */
export const calling = (call, input = {}) => `Call ${JSON.stringify({ call, input })}`;

/** Makes the call that a message spells out, and answers with its result. To any other it says how it ended. */
async function obey({ messages, tools }) {
  if (tools === undefined) return NOTE;
  const { role, content } = messages.at(-1);
  const text = typeof content === "string" ? content : JSON.stringify(content);
  if (role === "tool") return text;
  const move = /Call (\{.*\})$/.exec(text)?.[1];
  return move ? JSON.parse(move) : `Heard: ${text.slice(-400)}`;
}

/**
 * Synthesises the agent that `source(model)` gives, and runs its stack until the test ends.
 * Parameter Store gets what `synth` asks for, from `secrets`.
 */
export async function deploy(source, { secrets: given, respond = obey, concurrency } = {}) {
  const model = await strictModel((request) => respond(request, obey));
  onTestFinished(model.close);
  const secrets = { WAKELOOP_TOKEN: TOKEN, ...given };
  const cwd = folderWith({ "agent.ts": source(model) });
  const { code, stdout, stderr } = await wakeloop(["synth", "--out", "out"], { cwd, env: secrets });
  expect(code, stderr).toBe(0);
  const wanted = [...stderr.matchAll(/\/wakeloop\/[\w-]+\/dev\/\w+\/(\w+)/g)];
  const parameters = new Map(wanted.map(([path, name]) => [path, secrets[name]]));

  const cleanup = new Cleanup();
  onTestFinished(() => cleanup.run());
  const stack = await startStack(stdout.trim(), { parameters, concurrency }, cleanup);
  const client = clientOf(stack.url, TOKEN);

  /** A denial would otherwise show only as a wait that never ends. */
  const until = (check) =>
    vi.waitUntil(
      () => {
        expect(stack.iam.denied()).toEqual([]);
        return check();
      },
      { timeout: 120_000, interval: 50 },
    );
  const post = async (session, body) => {
    const response = await client.post(session, typeof body === "string" ? { text: body } : body);
    expect(response.status, stack.functions.webhook.output).toBe(202);
    return (await response.json()).id;
  };
  const answer = (session, id) =>
    until(async () => {
      const { status, messages } = await client.read(session, `?awaiting=${id}`);
      return status === "idle" && messages.at(-1).text;
    });
  const ask = async (session, body) => answer(session, await post(session, body));
  /** Waits until the agent has said something like this in the session. */
  const said = (session, pattern) =>
    until(async () =>
      (await client.read(session)).messages?.some(({ role, text }) => role === "assistant" && pattern.test(text)),
    );
  const agent = { ...stack, cwd, assembly: join(cwd, "out"), model, read: client.read, until, post, answer, ask, said };

  async function expectNoDenialOrLeak() {
    expect([stack.iam.denied(), model.refusals]).toEqual([[], []]);
    const places = await placesOf(agent);
    for (const [name, value] of Object.entries(secrets)) expect(holdersOf(places, value), name).toEqual([]);
    return places;
  }
  return { ...agent, expectNoDenialOrLeak };
}
