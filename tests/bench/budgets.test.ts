import { afterAll, expect, test } from "vitest";
import { FULL, PLAIN } from "./contestants/wakeloop.ts";
import { grow, PREFIX_TURNS } from "./measures/growth.ts";
import { median } from "./rig/statistics.ts";
import { openWorkshop } from "./rig/workshop.ts";

/** For the plain agent, and for the full one. Each is a most, apart from the share. */
const BUDGETS = {
  turn: { hops: [3, 3], requests: [20, 24], writeUnits: [9, 10], readUnits: [10, 12] },
  prefixShare: [0.985, 0.975],
  loadedKb: { webhook: [650, 650], step: [1175, 1290], tool: [625, 925], heartbeat: [550, 605] },
};
const AGE_TURNS = 20;

const workshop = openWorkshop();
afterAll(workshop.close);

for (const [column, contestant] of [PLAIN, FULL].entries()) {
  test(`${contestant.name} keeps to its budgets`, { timeout: 600_000 }, () =>
    workshop.enter([contestant], { isMetered: true }, async ([entrant]) => {
      const { turns, prefixShare } = await grow(entrant, PREFIX_TURNS);
      // A median, since a turn that a busy machine holds up for a second also writes its live view.
      const usual = (name, some = turns) => median(some.map((turn) => turn[name]));
      for (const [name, most] of Object.entries(BUDGETS.turn)) {
        expect.soft(usual(name), name).toBeLessThanOrEqual(most[column]);
        expect(usual(name), name).toBeGreaterThan(0);
      }
      const [young, old] = [turns.slice(0, AGE_TURNS), turns.slice(-AGE_TURNS)];
      expect.soft(usual("readUnits", old), "readUnits with age").toBeLessThanOrEqual(usual("readUnits", young));
      expect.soft(prefixShare, "prefixShare").toBeGreaterThanOrEqual(BUDGETS.prefixShare[column]);

      // After the turns, so that putting off an import which they need gains nothing.
      for (const [name, sandbox] of Object.entries(entrant.functions)) {
        await sandbox.start();
        const loadedKb = (await sandbox.loadedBytes()) / 1024;
        expect.soft(loadedKb, `KB that ${name} loads`).toBeLessThanOrEqual(BUDGETS.loadedKb[name][column]);
        expect(loadedKb).toBeGreaterThan(0);
      }
    }),
  );
}
