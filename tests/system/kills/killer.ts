import { setTimeout } from "node:timers/promises";
import { ProcessEnded } from "../bundles/lambda.ts";

/** One kill in this many falls on whichever process comes first, be it starting, idle or busy. */
const BLIND_EVERY = 10;
/** Early, so that a function with few kills gets one too. */
const FIRST_BLIND = 3;
/** One in this many waits for the cue, if there is one. */
const CUED_EVERY = 4;

/**
 * Sends SIGKILL to a function's processes `count` times. Resolves with how many of those cut an invocation short.
 * Between kills it lets a few invocations be, so that both cold and warm processes die, and work still gets done.
 * `cue` is something that a process prints at the worst moment to die.
 */
export async function killRepeatedly(lambda, count, random, signal, cue) {
  const tally = { kills: 0, inInvocation: 0 };
  const [killed, durationsMs] = [new WeakSet(), []];
  let offer = () => {};
  lambda.onInvoke = (own, reply) => {
    const [startMs, invocation] = [performance.now(), { own, isOver: false }];
    const over = (error) => {
      invocation.isOver = true;
      if (error instanceof ProcessEnded) tally.inInvocation += Number(killed.has(own));
      else durationsMs.push(performance.now() - startMs);
    };
    invocation.ended = reply.then(over, over);
    offer(invocation);
  };
  const nextInvocation = () =>
    new Promise((resolve) => {
      offer = resolve;
    });
  const pick = (list) => list[Math.floor(random() * list.length)];

  while (tally.kills < count && !signal.aborted) {
    for (let spared = pick([0, 1, 2, 3]); spared > 0; spared--) await nextInvocation();
    const invocation = await nextInvocation();
    if (cue !== undefined && tally.kills % CUED_EVERY === 0) await printedOrEnded(invocation, cue);
    else await setTimeout(random() * (pick(durationsMs.slice(-20)) ?? 100));
    const isBlind = tally.kills % BLIND_EVERY === FIRST_BLIND;
    const victim = isBlind ? pick(lambda.processes) : invocation.isOver ? undefined : invocation.own;
    if (!victim?.child.kill("SIGKILL")) continue;
    killed.add(victim);
    tally.kills += 1;
    await victim.ended;
  }
  return tally;
}

function printedOrEnded({ own: { child }, ended }, cue) {
  return new Promise((resolve) => {
    const listen = (text) => text.includes(cue) && resolve();
    child.stdout.on("data", listen);
    ended.then(() => resolve(child.stdout.off("data", listen)));
  });
}
