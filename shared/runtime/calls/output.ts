import type { ToolReturn } from "../../agent/tool-return.ts";
import { concealInResult } from "../../base/text/conceal.ts";
import { abridge } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import { estimateTokens } from "../../base/text/tokens.ts";
import type { ResultPart, StoredOutput } from "../../engine/outcome.ts";
import type { Storage } from "../../storage/items.ts";
import type { SessionName } from "../../storage/keys.ts";
import { PagedWriter } from "../../storage/paged-output.ts";
import { storeFile, storePicture } from "./binaries.ts";
import { withMarked } from "./marked.ts";
import { renderDecoded } from "./sources.ts";

export const OUTPUT_BYTES_MAX = 256 * 1024 * 1024;
export const OUTPUT_VALUES_MAX = 1_000_000;
const SUMMARY_TOKENS_MAX = 300;
const STATUS_TOKENS_MAX = 60;

/** Sorts what a tool produces by category, and stores it as it comes. */
export class Output {
  /** The latest `progress` value, on one line. */
  status: string | undefined;
  readonly #results: PagedWriter;
  readonly #chunks: PagedWriter;
  readonly #closingTokensMax: number;
  readonly #secrets: Record<string, string>;
  readonly #storage: Storage;
  readonly #owner: SessionName;
  #pictures: StoredOutput["pictures"];
  #files: StoredOutput["files"];
  #marked: string | undefined;
  #closing: ResultPart | undefined;
  #values: number;
  #bytes: number;

  /** It goes on from `earlier`, what a previous attempt had stored. */
  constructor(
    storage: Storage,
    owner: SessionName,
    closingTokensMax: number,
    secrets: Record<string, string>,
    earlier?: StoredOutput,
  ) {
    this.#results = new PagedWriter(storage, owner, earlier?.results);
    this.#chunks = new PagedWriter(storage, owner, earlier?.chunks);
    this.#closingTokensMax = closingTokensMax;
    this.#secrets = secrets;
    this.#storage = storage;
    this.#owner = owner;
    this.#pictures = earlier?.pictures;
    this.#files = earlier?.files;
    this.#marked = earlier?.marked;
    this.#values = earlier?.values ?? 0;
    this.#bytes = earlier?.bytes ?? 0;
  }

  get hasBegun(): boolean {
    return this.#values > 0 || this.status !== undefined;
  }

  /** False if the value would take the output past its limits, in which case it is not kept. */
  async add(part: ToolReturn, returned: boolean): Promise<boolean> {
    const clean = (given: unknown): string => concealInResult(render(given), this.#secrets);
    const text = clean(await this.#wordsFor(part));
    if (part.category === "progress" && !returned) {
      this.status = abridge(text, STATUS_TOKENS_MAX).replace(/\s+/g, " ").trim() || undefined;
      return true;
    }
    const summary = part.summary === undefined ? undefined : abridge(clean(part.summary), SUMMARY_TOKENS_MAX);
    this.#values += 1;
    this.#bytes += Buffer.byteLength(text) + Buffer.byteLength(summary ?? "");
    if (this.#values > OUTPUT_VALUES_MAX || this.#bytes > OUTPUT_BYTES_MAX) return false;
    this.#marked = withMarked(this.#marked, part, text);

    if (returned && this.#values > 1 && estimateTokens(text) <= this.#closingTokensMax) {
      this.#closing = { text, summary };
    } else if (part.category === "map") {
      await this.#chunks.add({ text: text || "(empty)", summary }, this.#values - 1);
    } else if (text !== "") {
      await this.#results.add({ text, summary }, this.#values - 1);
    }
    return true;
  }

  /** An image or a file is stored apart, and words stand in its place. */
  async #wordsFor(part: ToolReturn): Promise<string> {
    if (part.category === "image") {
      const bytes = part.origin as Uint8Array;
      const { text, picture } = await storePicture(this.#storage, this.#owner, bytes, this.#pictures?.length ?? 0);
      if (picture !== undefined) this.#pictures = [...(this.#pictures ?? []), picture];
      return text;
    }
    if (part.category !== "file") return renderDecoded(part.origin);
    const { text, file } = await storeFile(this.#storage, this.#owner, part, this.#files?.length ?? 0);
    if (file !== undefined) this.#files = [...(this.#files ?? []), file];
    return text;
  }

  /** Costs almost nothing. The function that it returns stores the output as it is now, whatever is added since. */
  mark(): () => Promise<StoredOutput> {
    const [results, chunks] = [this.#results.mark(), this.#chunks.mark()];
    const rest = {
      closing: this.#closing,
      pictures: this.#pictures,
      files: this.#files,
      marked: this.#marked,
      values: this.#values,
      bytes: this.#bytes,
    };
    return async () => ({ results: await results(), chunks: await chunks(), ...rest });
  }
}
