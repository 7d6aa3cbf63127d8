import { EventEmitter, once } from "node:events";

/** The run cannot be finished within the cap. It has neither passed nor failed. */
export class OverBudget extends Error {}

export interface Grant {
  /** Set where the request must be sent with this cap on its output. */
  outputTokensMax?: number;
  settle(tokens: number): void;
}

/** A cap that nearly every model takes. */
const TIGHT_TOKENS = 8192;
const USEFUL_TOKENS_MIN = 64;

/** A request sets aside the most that it can cost before it is sent, so requests side by side cannot pass the cap together. */
export class Budget {
  spent = 0;
  /** A request has been turned down, so no further run is worth starting. */
  isExhausted = false;

  readonly #tokensMax: number;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #reserved = 0;

  constructor(tokensMax: number) {
    this.#tokensMax = tokensMax;
  }

  /** `outputTokens` is the most that the model would write if it were left alone. */
  async reserve(inputTokens: number, outputTokens: number): Promise<Grant> {
    for (; ; await once(this.#changes, "settled")) {
      const room = this.#tokensMax - this.spent - inputTokens;
      if (room < Math.min(outputTokens, USEFUL_TOKENS_MIN)) {
        this.isExhausted = true;
        throw new OverBudget();
      }
      const outputTokensMax = outputTokens <= room ? undefined : Math.min(room, TIGHT_TOKENS);
      const amount = inputTokens + (outputTokensMax ?? outputTokens);
      if (this.spent + this.#reserved + amount > this.#tokensMax) continue;
      this.#reserved += amount;
      const settle = (tokens: number): void => {
        this.#reserved -= amount;
        this.spent += tokens;
        this.#changes.emit("settled");
      };
      return { outputTokensMax, settle };
    }
  }
}
