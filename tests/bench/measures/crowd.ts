import { PLAIN } from "../contestants/wakeloop.ts";
import { referenceTurn } from "../rig/prose.ts";

const [FEW, MANY] = [100, 1000];
const FEW_SAMPLES_EACH_SIDE = 2;

/**
 * Every message is queued before the first step runs, so all the sessions are in mid-turn together, on one process
 * of each function. Each session's second turn is measured. The small crowds come before and after the large one,
 * and the large one's first turns warm the processes for all.
 */
export function measureCrowd({ workshop }) {
  return workshop.enter([PLAIN], {}, async ([entrant]) => {
    async function cpuOfTurns(crowd, size, offset) {
      const beforeMs = entrant.cpuMs();
      const turns = await entrant.playAll(plansFor(crowd, size, offset));
      const cpuMs = (entrant.cpuMs() - beforeMs) / size;
      await entrant.confirm(turns.at(-1));
      return cpuMs;
    }
    const few = [];
    async function sampleFew() {
      for (let count = 0; count < FEW_SAMPLES_EACH_SIDE; count++) {
        await cpuOfTurns(`few-${few.length}`, FEW, 0);
        few.push(await cpuOfTurns(`few-${few.length}`, FEW, 1));
      }
    }
    await cpuOfTurns("many", MANY, 0);
    await sampleFew();
    const many = await cpuOfTurns("many", MANY, 1);
    await sampleFew();
    return [
      { sessions: FEW, cpuMs: few },
      { sessions: MANY, cpuMs: [many] },
    ];
  });
}

/** The prose comes round again within so many turns, and the model tells turns apart by their questions. */
function plansFor(crowd, size, offset) {
  return Array.from({ length: size }, (_, index) => {
    const turn = referenceTurn(index + offset);
    const question = `${index}: ${turn.question}`.slice(0, turn.question.length - 1);
    return { ...turn, question: `#${question}`.trim(), session: `${crowd}-${index}` };
  });
}
