import { WakeloopError } from "../../shared/base/errors.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { CallClaim } from "../../shared/storage/claims.ts";
import { decode, WorkMessage } from "../../shared/storage/queue/messages.ts";

/**
 * Expires the claims of the calls on a work queue whose workers are known to be dead. On AWS nobody can know
 * that, and each call waits out its timeout. Here the lock on the data folder proves it.
 */
export async function expireClaims(ports: Ports, agent: string, bodies: readonly string[]): Promise<void> {
  for (const body of bodies) {
    try {
      const message = await decode(ports, body, WorkMessage);
      if (message.kind !== "call") continue;
      await new CallClaim(ports, { agent, session: message.session, epoch: message.epoch }, message.call.id).expire();
    } catch (error) {
      // The tool function meets the same unreadable message or claim, and reports it.
      if (!(error instanceof WakeloopError)) throw error;
    }
  }
}
