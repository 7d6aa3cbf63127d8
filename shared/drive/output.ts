import type { Outcome, Passage } from "../session/outcome.ts";
import type { Storage } from "../storage/items.ts";
import type { SessionName } from "../storage/keys.ts";
import { SpoolWriter } from "../storage/spool.ts";
import { abridge } from "../text/cut.ts";
import { render } from "../text/render.ts";
import { estimateTokens } from "../text/tokens.ts";
import type { ToolReturn } from "./tool-return.ts";

export const OUTPUT_BYTES_MAX = 256 * 1024 * 1024;
export const OUTPUT_VALUES_MAX = 1_000_000;
const SUMMARY_TOKENS_MAX = 300;
const STATUS_TOKENS_MAX = 60;

/** Sorts what a tool produces by category, and stores it as it comes. */
export class Output {
  /** The latest `progress` value, on one line. */
  status: string | undefined;
  readonly #results: SpoolWriter;
  readonly #chunks: SpoolWriter;
  readonly #closingTokensMax: number;
  #closing: Passage | undefined;
  #hasChunks = false;
  #values = 0;
  #bytes = 0;

  constructor(storage: Storage, owner: SessionName, closingTokensMax: number) {
    this.#results = new SpoolWriter(storage, owner);
    this.#chunks = new SpoolWriter(storage, owner);
    this.#closingTokensMax = closingTokensMax;
  }

  /** False if the value would take the output past its limits, in which case it is not kept. */
  async add(part: ToolReturn, returned: boolean): Promise<boolean> {
    const text = render(part.origin);
    if (part.category === "progress" && !returned) {
      this.status = abridge(text, STATUS_TOKENS_MAX).replace(/\s+/g, " ").trim() || undefined;
      return true;
    }
    const summary = part.summary === undefined ? undefined : abridge(part.summary.toWellFormed(), SUMMARY_TOKENS_MAX);
    this.#values += 1;
    this.#bytes += Buffer.byteLength(text) + Buffer.byteLength(summary ?? "");
    if (this.#values > OUTPUT_VALUES_MAX || this.#bytes > OUTPUT_BYTES_MAX) return false;

    if (returned && this.#hasChunks && estimateTokens(text) <= this.#closingTokensMax) {
      this.#closing = { text, summary };
    } else if (part.category === "map") {
      this.#hasChunks = true;
      await this.#chunks.add({ text: text || "(empty)", summary }, this.#values - 1);
    } else if (text !== "") {
      await this.#results.add({ text, summary }, this.#values - 1);
    }
    return true;
  }

  async stored(): Promise<Pick<Outcome, "results" | "chunks" | "closing">> {
    return { results: await this.#results.stored(), chunks: await this.#chunks.stored(), closing: this.#closing };
  }
}
