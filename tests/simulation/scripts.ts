import { PARKS, scriptContextOf } from "../../shared/base/hidden.ts";
import { fileFrom } from "./files.ts";
import { callsIn, ofKind } from "./history.ts";
import { argumentsFor, BY_SCRIPT } from "./model.ts";
import { OUTLASTING } from "./outlast.ts";

// A script with no sandbox, which picks its calls at random. Only the run whose outcome is stored can then count.

const ROUNDS_MAX = 3;

export async function* script(ctx, { world, facts }) {
  const { seed, nowMs, tools, files, rounds } = await scriptContextOf(ctx);
  const listed = (each) => each.map(({ name, size }) => [name, size]);
  const given = rounds.map((calls) => calls.map((call) => ({ ...call, files: listed(call.files) })));
  facts.runs.push({ id: ctx.idempotencyKey, seed, start: JSON.stringify([nowMs, listed(files)]), rounds: given });
  for (const file of rounds.at(-1)?.flatMap((call) => call.files) ?? []) await file.read();

  const next = facts.scriptsPlan ? (facts.scriptsPlan[rounds.length] ?? []) : improvise(world.random, tools, rounds);
  if (world.random.chance(0.15)) yield fileFrom(ctx, 0);
  const calls = next.map((tool) => ({ tool, arguments: argumentsFor(tool).replace("{", BY_SCRIPT) }));
  if (calls.length > 0) return { [PARKS]: { on: "calls", calls } };
  if (!facts.scriptsPlan && world.random.chance(0.15)) throw new Error("as planned");
  return `ran ${rounds.length} rounds`;
}

function improvise(random, tools, { length }) {
  if (length >= ROUNDS_MAX || random.chance(length === 0 ? 0.05 : 0.4)) return [];
  const waiting = tools.filter((name) => OUTLASTING.includes(name));
  const names = [...tools, "effect", "effect", "guarded", "guarded", "gives", "remote", "absent", "script"];
  const pick = () => random.pick(waiting.length > 0 && random.chance(0.6) ? waiting : names);
  return Array.from({ length: 1 + random.below(2) }, pick);
}

export const SCRIPT_CHECKERS = {
  *"each run of a script is given what the last one was, and more"(_world, { runs }, lives) {
    for (const { events } of lives) {
      const made = new Map();
      for (const { callId, calls } of ofKind(events, "called")) {
        const [{ id, calledBy }] = calls;
        if (calledBy.run !== undefined) made.set(callId, calledBy.run + 1);
        for (const { rounds } of runs.filter((run) => run.id === id))
          if (rounds.length !== made.get(callId)) yield `${id} was given ${rounds.length} rounds`;
      }
    }
    for (const [index, run] of runs.entries()) {
      for (const other of runs.slice(0, index).filter(({ seed }) => seed === run.seed)) {
        const shared = Math.min(run.rounds.length, other.rounds.length);
        const [a, b] = [run, other].map(({ start, rounds }) => start + JSON.stringify(rounds.slice(0, shared)));
        // A first run that is cut off leaves nothing, so the next may begin later.
        if (shared > 0 && a !== b) yield `${run.seed} was given ${b}, and then ${a}`;
      }
    }
  },

  *"a script is given the true end of each call that it made"(_world, { runs, finishes }, lives) {
    for (const { events } of lives) {
      const calls = callsIn(events);
      for (const { seed, rounds } of runs.filter((run) => calls.some(({ id }) => id === run.seed))) {
        const asked = ofKind(events, "called").filter(
          (event) => event.callId === seed && event.calls[0].calledBy.run >= 0,
        );
        for (const [run, given] of rounds.entries()) {
          const tools = (each) => each.map(({ tool }) => tool).join();
          if (tools(given) !== tools(asked[run].calls)) yield `${seed} was given ${tools(given)}`;
          if (given.some(({ text }) => text.includes("later message"))) yield `${seed} was given no result`;
          const made = calls.filter(({ calledBy }) => calledBy?.id === seed && calledBy.run === run);
          const done = given.filter(({ isOk, text }) => isOk && text.startsWith("done"));
          if (done.length > made.filter(({ id }) => finishes.includes(id)).length) yield `${seed} was misled`;
        }
      }
    }
  },

  *"a script makes each round of calls once, and is never open when the model is asked or its turn ends"(
    world,
    _facts,
    lives,
  ) {
    for (const { events } of lives) {
      const [open, reruns] = [new Set(), new Map()];
      for (const { kind, callId, calls, purpose } of events) {
        if (kind === "called") {
          const { run } = calls[0].calledBy;
          if (run === undefined) reruns.set(callId, (reruns.get(callId) ?? 0) + 1);
          else if (run !== (reruns.get(callId) ?? 0)) yield `${callId} made round ${run} out of turn`;
          if (run !== undefined) for (const { tool } of calls) world.reach(`script calls ${tool}`);
          open.add(callId);
        }
        if (kind === "job-started" && open.has(callId)) world.reach("script as a job");
        if (kind === "job-reported" && ofKind(events, "called").some((each) => each.callId === callId))
          open.add(callId);
        if (kind === "settled" || kind === "reading-started") open.delete(callId);
        if (open.size > 0 && (kind === "turn-ended" || (kind === "spent" && purpose === "ask"))) yield [...open].join();
      }
    }
  },
};
