import type { Agent } from "../../shared/agent/define-agent.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import * as is from "../../shared/base/options.ts";
import { abridge } from "../../shared/base/text/cut.ts";
import type { Model } from "../../shared/engine/model.ts";
import { promptDigest } from "../../shared/engine/prompt/layout.ts";
import type { Fault } from "../memory/faults.ts";
import type { Place } from "../memory/host.ts";
import { isScript, type TestAgent, type TestAgentOptions, testAgent } from "./test-agent.ts";

export interface CrashTestOptions {
  /** The one point to run, as a failure names it. */
  only?: string;
}

export interface CrashReport {
  /** Each was run once. */
  points: string[];
}

/** Makes its agent with the `testAgent` that it is given, talks to it, and throws if its invariant is broken. */
export type Scenario = (start: typeof testAgent) => unknown;

type Answers = Map<string, ReturnType<Model>>;

const READ = /^(get|query|total|download|list|reveal)\b/;
const ASK = /^ask /;

/**
 * Runs a scenario with no fault, and then again for each point in it: with a crash before and after everything that a
 * function asks of AWS or the model, with each write applied twice, and with each message delivered twice.
 */
export async function crashTest(scenario: Scenario, options: CrashTestOptions = {}): Promise<CrashReport> {
  if (typeof scenario !== "function")
    throw is.badOption("crashTest", "it takes a function, as in crashTest(async (testAgent) => { … }).");
  is.checkOptions("crashTest", options, { only: is.optional(is.someText) });
  const all = await play(scenario).catch((error: unknown) => {
    throw failure("The scenario fails with no fault at all, so mend that first.", error);
  });
  if (all.length === 0)
    throw is.badOption(
      "crashTest",
      "the scenario ran no agent. Make it with the testAgent that the scenario is given.",
    );
  const { only } = options;
  if (only !== undefined && !all.includes(only))
    throw is.badOption(
      "crashTest",
      `this scenario has no point "${abridge(only, 50)}". Leave "only" out to run them all.`,
    );

  const points = only === undefined ? all : [only];
  for (const [index, point] of points.entries()) {
    await play(scenario, point).catch((error: unknown) => {
      const where = only === undefined ? `, which is point ${index + 1} of ${all.length}` : "";
      throw failure(
        `The scenario fails at "${point}"${where}. To run that alone, pass { only: ${JSON.stringify(point)} }.`,
        error,
      );
    });
  }
  return { points };
}

function failure(text: string, cause: unknown): Error {
  return Object.assign(new WakeloopError("E_CRASH_TEST", `${text}\n${messageOf(cause)}`), { cause });
}

/** Runs it once, with the fault of `point`. It gives the points that it came by. */
async function play(scenario: Scenario, point?: string): Promise<string[]> {
  const [points, times, bots] = [[] as string[], new Map<string, number>(), [] as TestAgent[]];
  // Counted by its kind, a point keeps its name when other work comes in another order.
  const faultAt = ({ process, action }: Place): Fault | undefined => {
    const place = `${action} in ${process}`;
    times.set(place, (times.get(place) ?? 0) + 1);
    const nameOf = (fault: Fault): string => `${fault}: ${place} #${times.get(place)}`;
    const faults = faultsFor(action);
    points.push(...faults.map(nameOf));
    return faults.find((fault) => nameOf(fault) === point);
  };
  const start = <Output>(agent: Agent<Output>, options: TestAgentOptions = {}): TestAgent<Output> => {
    const { model } = options;
    if (!isScript(model))
      throw is.badOption(
        "crashTest",
        "it runs hundreds of times, and asks no real model. Pass model: scriptedModel([…]).",
      );
    const answers: Answers = new Map();
    const bot = testAgent(agent, {
      ...options,
      model: Object.create(model, { model: { value: steady(model.model, answers) } }),
    });
    bot.host.faultAt = faultAt;
    // From then on, the same prompt is a new question, as after /new.
    bot.host.onRest = () => answers.clear();
    bots.push(bot);
    return bot;
  };
  try {
    await scenario(start);
  } finally {
    for (const bot of bots) bot.crash();
  }
  return points;
}

/** A read changes nothing, so a crash after it is as good as one before. */
function faultsFor(action: string): Fault[] {
  if (action === "receive") return ["delivered twice", "delete lost"];
  if (READ.test(action)) return ["crash before"];
  return ASK.test(action) ? ["crash after"] : ["crash before", "crash after", "applied twice"];
}

/** A step that was cut off asks again. It gets the same answer, which uses up no move of the script. */
function steady(model: Model, answers: Answers): Model {
  return (prompt, options) => {
    const key = `${options.cacheKey} ${promptDigest(prompt)}`;
    // After a failure, the script's next move is meant for the same prompt.
    const again = answers.get(key)?.then((earlier) => (earlier.kind === "reply" ? earlier : model(prompt, options)));
    const answer = again ?? model(prompt, options);
    answers.set(key, answer);
    return answer;
  };
}
