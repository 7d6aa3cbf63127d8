import * as z from "zod/mini";
import { endOf } from "../engine/ids.ts";
import { Changes, Outcome, outlastsLog, StoredOutput } from "../engine/outcome.ts";
import { namingSession } from "./format.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { claimKey, type SessionRef } from "./keys.ts";

// A claim is the one item on which workers and steps agree about a call:
//
//   absent ──► held ──► done        Every arrow is a conditional put, and nothing leaves `done`.
//      │       │  ▲      ▲          held → held: a worker saves a cursor, a step asks it to
//      │       └──┘      │          stop, or another retakes an idempotent call after its deadline.
//      └─────────────────┘          absent → done: a step cancels a call that never began.
//

/**
 * A message may come back weeks later, and must not run its call again: SQS keeps one for 14 days, and for as long
 * again among the dead letters. A claim that holds output which the log does not is kept with its session.
 */
export const CLAIM_KEEP_MS = 90 * 24 * 60 * 60 * 1000;

/** A cursor, with all that the call had produced and changed when it yielded it. */
const Saved = z.object({
  cursor: z.union([z.string(), z.number()]),
  version: z.optional(z.string()),
  startedAtMs: z.number(),
  output: StoredOutput,
  changes: z.optional(Changes),
});
export type Saved = z.infer<typeof Saved>;

const Held = z.object({
  state: z.literal("held"),
  worker: z.string(),
  deadlineMs: z.number(),
  tries: z.number(),
  cancel: z.optional(z.literal(true)),
  saved: z.optional(Saved),
});
export type Held = z.infer<typeof Held>;

const Claim = z.discriminatedUnion("state", [Held, z.object({ state: z.literal("done"), outcome: Outcome })]);
export type Claim = z.infer<typeof Claim>;

/** An idempotent call that has killed this many workers, with no new cursor in between, is not given another. */
const TRIES_MAX = 5;
const SWAPS_MAX = 10;

const NEVER_RAN: Outcome = { status: "cancelled", problem: "The person stopped the turn before this call began." };
export const CUT_SHORT: Outcome = {
  status: "cancelled",
  problem: "The person stopped the turn while this call ran. It may have done some or all of its work.",
};
export const UNKNOWN: Outcome = {
  status: "unknown",
  problem:
    "The outcome is unknown: the call was cut off by a crash, and may or may not have taken effect. " +
    "Check before you repeat it, and tell the person.",
};

/** Only the deletion of its session removes a claim. */
export class ClaimGone extends Error {
  override readonly message = "The claim on a running call is gone.";
}

export class CallClaim {
  readonly #storage: Storage;
  readonly #ref: SessionRef;
  readonly #callId: string;
  /** The claim as last seen. Starting from "absent" saves the first worker a read. */
  #known: { claim: Claim; attempt: string } | undefined;

  constructor(storage: Storage, ref: SessionRef, callId: string) {
    this.#storage = storage;
    this.#ref = ref;
    this.#callId = callId;
  }

  async read(): Promise<Claim | undefined> {
    const item = await this.#storage.table.get(claimKey(this.#ref, this.#callId));
    this.#known = item && {
      claim: await fromItem(this.#storage, item, Claim).catch(namingSession(this.#ref.session)),
      attempt: item.attempt,
    };
    return this.#known?.claim;
  }

  /** The call may run only if the claim that comes back is held by `worker`. */
  take(worker: string, holdMs: number, idempotent: boolean): Promise<Claim> {
    return this.#swap((claim) => {
      const deadlineMs = this.#storage.clock.now() + holdMs;
      if (claim === undefined) return { state: "held", worker, deadlineMs, tries: 1 };
      if (claim.worker === worker || this.isLive(claim)) return claim;
      if (!idempotent || claim.cancel || claim.tries >= TRIES_MAX) return abandoned(claim, claim.cancel);
      return { ...claim, worker, deadlineMs, tries: claim.tries + 1 };
    });
  }

  async save(worker: string, saved: Saved): Promise<void> {
    await this.#changeOwn(worker, (claim) => ({ ...claim, saved, tries: 1 }));
  }

  /** Leaves the call for the next worker to resume at once. */
  async release(worker: string, saved: Saved): Promise<void> {
    await this.#changeOwn(worker, (claim) => ({ ...claim, saved, tries: 0, deadlineMs: this.#storage.clock.now() }));
  }

  /** Writes the outcome, unless the claim has passed to someone else. */
  finish(worker: string, outcome: Outcome): Promise<Claim> {
    return this.#changeOwn(worker, () => ({ state: "done", outcome }));
  }

  /** Stores output that no worker made, so that it can be read as any call's can. If there is an outcome already, that stands. */
  async record(outcome: Outcome): Promise<Outcome> {
    const claim = await this.#swap(() => ({ state: "done", outcome }));
    return claim.state === "done" ? claim.outcome : outcome;
  }

  /** Ends the call if no worker holds it, and otherwise asks that worker to stop. */
  cancel(): Promise<Claim> {
    return this.#swap((claim) => {
      if (claim === undefined) return { state: "done", outcome: NEVER_RAN };
      if (!this.isLive(claim)) return abandoned(claim, true);
      return claim.cancel ? claim : { ...claim, cancel: true };
    });
  }

  /** Ends the call with `untaken` if no worker has taken it, and as unknown if none has held it for `graceMs`. */
  giveUp(untaken: Outcome, graceMs: number): Promise<Claim> {
    return this.#swap((claim) => {
      if (claim === undefined) return { state: "done", outcome: untaken };
      return claim.deadlineMs + graceMs > this.#storage.clock.now() ? claim : abandoned(claim, claim.cancel);
    });
  }

  /** Brings the deadline forward to now. Only for someone who knows that the worker is dead. */
  async expire(): Promise<void> {
    const held = await this.read();
    if (held?.state === "held") await this.#changeOwn(held.worker, (claim) => ({ ...claim, deadlineMs: 0 }));
  }

  /** For a call whose result turns out to show only a part of its output. */
  async keep(): Promise<void> {
    const item = await this.#storage.table.get(claimKey(this.#ref, this.#callId));
    if (item?.expiresAtSeconds === undefined) return;
    await this.#storage.table.put({ ...item, expiresAtSeconds: undefined }, { ifAttempt: item.attempt });
  }

  isLive(claim: Claim | undefined): boolean {
    return claim?.state === "held" && claim.deadlineMs > this.#storage.clock.now();
  }

  #changeOwn(worker: string, change: (claim: Held) => Claim): Promise<Claim> {
    return this.#swap((claim) => {
      if (claim === undefined) throw new ClaimGone();
      return claim.worker === worker ? change(claim) : claim;
    });
  }

  /** Applies `change` until it wins or has nothing to change, and returns the claim that then stands. */
  async #swap(change: (claim: Held | undefined) => Claim): Promise<Claim> {
    for (let swaps = 0; swaps < SWAPS_MAX; swaps++) {
      const known = this.#known;
      if (known?.claim.state === "done") return known.claim;
      const claim = change(known?.claim);
      if (claim === known?.claim) return claim;
      const item = await toItem(this.#storage, "claim", this.#ref, claimKey(this.#ref, this.#callId), claim);
      const expiresAtSeconds = Math.ceil((this.#storage.clock.now() + CLAIM_KEEP_MS) / 1000);
      const isKept = claim.state === "done" && (outlastsLog(claim.outcome) || "blob" in item.body);
      if (
        await this.#storage.table.put(
          isKept ? item : { ...item, expiresAtSeconds },
          known ? { ifAttempt: known.attempt } : "if-absent",
        )
      ) {
        this.#known = { claim, attempt: item.attempt };
        return claim;
      }
      await this.read();
    }
    throw new Error(`The claim on ${this.#callId} keeps changing.`);
  }
}

/** A call's outcome, if it has one. That of a call which waited is the one that ended its wait. */
export async function readOutcome(storage: Storage, ref: SessionRef, callId: string): Promise<Outcome | undefined> {
  for (const id of [callId, endOf(callId)]) {
    const claim = await new CallClaim(storage, ref, id).read();
    if (claim?.state === "held") break;
    if (claim !== undefined && claim.outcome.parks === undefined) return claim.outcome;
  }
  return undefined;
}

/** The end of a call that no worker holds any more. What it had stored with its last cursor is kept. */
function abandoned({ saved }: Held, isStopped: boolean | undefined): Claim {
  const { results, chunks, files } = saved?.output ?? {};
  return { state: "done", outcome: { ...(saved && isStopped ? CUT_SHORT : UNKNOWN), results, chunks, files } };
}
