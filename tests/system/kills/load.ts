import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { clientOf, TOKEN } from "../../support/processes.ts";
import { HEARTBEATS } from "./shop.ts";

const ORDERS_MAX = 500;
const ORDERS_PER_SESSION = 6;
const BEATS_MAX = 5000;

/**
 * Places orders until `signal` aborts, and returns those that got a 202. As platforms do, it sends most failed
 * requests again with the same id, gives up on some, and repeats some that succeeded.
 */
export async function placeOrders(url, customer, random, signal) {
  const [client, acknowledged] = [clientOf(url, TOKEN), new Set()];
  for (let number = 0; number < ORDERS_MAX && !signal.aborted; number++) {
    const [id, session] = [`order-${customer}-${number}`, `${customer}-${Math.floor(number / ORDERS_PER_SESSION)}`];
    for (let isAgain = true; isAgain && !signal.aborted; ) {
      const response = await client.post(session, { id, user: session, text: `Send ${id}.` });
      const body = await response.text();
      if (response.status === 202) acknowledged.add(id);
      else if (response.status < 500) throw new Error(`${id} was refused: ${body}`);
      isAgain = random() < (response.status === 202 ? 0.2 : 0.8);
    }
    // Some orders follow at once, and so arrive in the middle of a turn.
    if (!acknowledged.has(id) || random() < 0.3) continue;
    while (!signal.aborted && (await client.read(session, `?awaiting=${id}`)).status !== "idle") await setTimeout(1000);
  }
  return [...acknowledged];
}

/** Fires the heartbeats in turn until `signal` aborts, now and then after a change. Returns each one's last value. */
export async function fireHeartbeats({ fire, standing }, folder, random, signal) {
  const values = {};
  for (let beats = 0; beats < BEATS_MAX && !signal.aborted; beats++) {
    const name = HEARTBEATS[beats % HEARTBEATS.length];
    if (values[name] === undefined || random() < 0.3) {
      values[name] = `Level ${beats}.`;
      writeFileSync(join(folder, "next"), values[name]);
      renameSync(join(folder, "next"), join(folder, name));
    }
    await fire(standing[`heartbeat-${name}`]);
    // Two firings of one schedule within a second would count as one.
    await setTimeout(1200 / HEARTBEATS.length);
  }
  return values;
}
