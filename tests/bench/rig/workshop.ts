import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Cleanup } from "../../../infra/local/cleanup.ts";
import { PROSE } from "./prose.ts";
import { sum } from "./statistics.ts";
import { startWorld } from "./world.ts";

/** Builds each contestant once, in a folder away from any `node_modules`. */
export function openWorkshop() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "wakeloop-bench-")));
  writeFileSync(join(root, "prose.txt"), PROSE);
  const builds = new Map();

  function build(contestant) {
    if (!builds.has(contestant)) builds.set(contestant, contestant.build(mkdtempSync(join(root, "build-"))));
    return builds.get(contestant);
  }

  return {
    /** Gives `work` an entrant for each contestant, in a new world of its own, and then ends them. */
    async enter(contestants, { isMetered = false, env = {} }, work) {
      const [cleanup, entrants] = [new Cleanup(), []];
      try {
        for (const contestant of contestants) {
          const built = await build(contestant);
          const world = await startWorld({ root, tables: contestant.tables, isMetered }, cleanup);
          Object.assign(world.env, env);
          const entrant = entrantOf(contestant, await contestant.host(built, world, cleanup), world);
          cleanup.add(entrant.stop);
          await contestant.prepare?.(entrant);
          world.take();
          entrants.push(entrant);
        }
        return await work(entrants);
      } finally {
        await cleanup.run();
      }
    },
    close: () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }),
  };
}

function entrantOf(contestant, host, world) {
  const { model } = world;
  const [sandboxes, lastAnswers] = [Object.values(host.functions), new Map()];
  const entrant = {
    ...host,
    contestant,
    world,
    /** Texts that every prompt must hold. */
    recalls: [],
    cpuMs: () => sum(sandboxes.map(({ cpuMs }) => cpuMs)),
    stop: () => Promise.all(sandboxes.map((sandbox) => sandbox.stop())),

    /** Plays turns at once, each with its `session`. They come back with `askedAtMs`, and the host's own times. */
    async playAll(plans) {
      const turns = plans.map((plan) => ({
        ...plan,
        id: crypto.randomUUID(),
        recalls: [...entrant.recalls, lastAnswers.get(plan.session) ?? []].flat(),
      }));
      model.open = new Set(turns);
      await host.run(turns);
      const problem = model.problems[0] ?? (turns.some(({ isAnswered }) => !isAnswered) && "A turn has no answer.");
      if (problem) throw new Error(`${contestant.name}: ${problem}`);
      for (const { session, answer } of turns) lastAnswers.set(session, answer);
      return turns;
    },
    play: async (session, plan) => (await entrant.playAll([{ ...plan, session }]))[0],

    /** Gets the answer as a caller would. */
    async confirm(turn) {
      const answer = await host.answerTo(turn);
      if (answer !== turn.answer) throw new Error(`${contestant.name} answered "${answer}", not "${turn.answer}".`);
    },
  };
  return entrant;
}
