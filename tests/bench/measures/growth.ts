import { referenceTurn, sliceAt } from "../rig/prose.ts";
import { sum } from "../rig/statistics.ts";

export const PREFIX_TURNS = 100;
const SUMMARY_CHARS = 4000;

/** Our session is the longest. Others that keep a whole history would outgrow an item or the window before then. */
export const OUR_TURNS = 1000;
export const THEIR_TURNS = 100;

/** What a cold turn reads depends on how far it is from a checkpoint. A prime keeps the samples out of step with those. */
const COLD_EVERY_TURNS = 47;
const isColdTurn = (number) => [2, THEIR_TURNS + 1, OUR_TURNS + 1].includes(number) || number % COLD_EVERY_TURNS === 0;

/** Nothing here is timed, so the contestants run side by side. */
export function measureGrowth({ workshop, contestants }) {
  return workshop.enter(contestants, { isMetered: true }, async (entrants) => {
    const grown = entrants.map(async (entrant) => [
      entrant.contestant,
      await (entrant.contestant.isOurs ? grow(entrant, OUR_TURNS + 1, isColdTurn) : grow(entrant, THEIR_TURNS)),
    ]);
    return new Map(await Promise.all(grown));
  });
}

/** One session. It gives what each turn used, and the share of the early prompts that a prefix cache could serve. */
export async function grow(entrant, length, isCold = () => false) {
  const { world, asker } = entrant;
  const [turns, prompts] = [[], []];
  let [last, turn] = [Buffer.alloc(0), undefined];
  world.model.aside = () => sliceAt(turns.length * SUMMARY_CHARS, SUMMARY_CHARS).text;
  world.model.onRequest = ({ tools, messages }) => {
    if (turns.length >= PREFIX_TURNS) return;
    // Providers put the tools first.
    const prompt = Buffer.from(JSON.stringify([tools, messages]));
    prompts.push({ bytes: prompt.length, repeated: commonBytes(last, prompt) });
    last = prompt;
  };

  // The session's first turn is not also its processes' first.
  await entrant.play("before", referenceTurn(0));
  [prompts.length, last] = [0, Buffer.alloc(0)];
  for (let number = 1; number <= length; number++) {
    if (isCold(number)) await asker.stop();
    world.take();
    turn = await entrant.play("long", referenceTurn(number));
    turns.push({ number, isCold: isCold(number), ...world.take() });
  }
  await entrant.confirm(turn);
  return { turns, prefixShare: sum(prompts.map(({ repeated }) => repeated)) / sum(prompts.map(({ bytes }) => bytes)) };
}

function commonBytes(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length += 1;
  return length;
}
