import type { Agent } from "../../agent/define-agent.ts";
import type { Ports } from "../../base/ports.ts";
import { configure } from "../../engine/configure.ts";
import type { CallVerdict, EffectOf } from "../../engine/effects.ts";
import { apply } from "../../engine/fold.ts";
import type { Origin } from "../../engine/input.ts";
import type { CallRequest, Configured } from "../../engine/record.ts";
import { wordsToSend } from "../../engine/reply.ts";
import { NEW_SESSION, type SessionState, turnOf } from "../../engine/state.ts";
import { Transaction } from "../../engine/transaction.ts";
import { checkCalls, checkOutput } from "../../runtime/step/checks.ts";
import type { StepDeps } from "../../runtime/step/deps.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { Logs } from "../../storage/log.ts";

/**
 * Puts questions about one session to the rules that a step goes by. Nothing that they decide is committed.
 * Hooks are left out, since they may call other services, and the log has what they said.
 */
export class Today {
  readonly agent: Agent;
  readonly ref: SessionRef;
  readonly #deps: StepDeps;

  constructor(ports: Ports, agent: Agent, ref: SessionRef) {
    this.agent = { ...agent, hooks: {} };
    this.ref = ref;
    const refuse = (): never => {
      throw new Error("A replay asks no model, and runs no tool.");
    };
    this.#deps = {
      agent: this.agent,
      ports,
      model: refuse,
      invokeTool: refuse,
      logs: new Logs(ports, ref.agent),
      couriers: {},
    };
  }

  transaction(state: SessionState, nowMs: number): Transaction {
    return new Transaction({ ...NEW_SESSION, ...state }, this.agent, {
      session: this.ref.session,
      nowMs,
      deadlineMs: nowMs,
      isRedelivery: false,
      mayAsk: false,
      newId: () => "replay",
      queueOf: () => "",
    });
  }

  /** What `instructions` and each `when` give for a turn, or why it could not start. */
  configure(origin: Origin, nowMs: number): Configured & { problem?: string } {
    const tx = this.transaction(apply(NEW_SESSION, { kind: "turn-started", id: "turn_replay", origin }), nowMs);
    if (configure(tx)) return tx.state.configured ?? {};
    const { effects } = tx.commit().next().value as { effects: EffectOf<"warn">[] };
    const { text = "", quoted } = effects.at(-1) ?? {};
    return { problem: quoted ?? text.replace(/^The turn \w+ ended with \w+: /, "") };
  }

  async checkCall(state: SessionState, call: CallRequest): Promise<CallVerdict> {
    const at = { ref: this.ref, exists: true, state: NEW_SESSION, checkpointSeq: 0 };
    const [verdict] = await checkCalls({ kind: "checkCalls", state, calls: [call], mustAsk: [] }, this.#deps, at);
    return verdict as CallVerdict;
  }

  /** Why the agent's `output` would reject this answer. */
  async checkAnswer(state: SessionState, text: string): Promise<string | undefined> {
    const turn = turnOf(state);
    const alone = { ...turn, rejections: undefined, origin: { ...turn.origin, replyTo: null } };
    const tx = this.transaction({ ...state, turn: alone }, 0);
    const deciding = wordsToSend(tx, { kind: "reply", text, calls: [], cut: false });
    for (let next = deciding.next(); !next.done; ) {
      const { effects } = next.value as { effects: EffectOf<"checkOutput">[] };
      const results = await Promise.all(effects.map((effect) => checkOutput(effect, this.#deps)));
      next = deciding.next({ committed: tx.committed, results, nowMs: 0 });
    }
    return tx.turn.rejections === undefined ? undefined : tx.turn.rejected?.problem;
  }
}
