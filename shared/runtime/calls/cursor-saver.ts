import type { Saved } from "../../storage/claims.ts";

/** A crash repeats at most this share of the cursors since the attempt began, or a second's worth. */
const UNSAVED_SHARE = 1 / 8;

/** Keeps a call's latest cursor, and saves it often enough to matter and seldom enough to be cheap. */
export class CursorSaver {
  /** Stores everything as of the latest cursor. Undefined until this attempt has yielded one. */
  latest: (() => Promise<Saved>) | undefined;
  readonly #write: (saved: Saved) => Promise<void>;
  #marks = 0;
  #savedMarks = 0;
  #saving: Promise<void> = Promise.resolve();

  constructor(write: (saved: Saved) => Promise<void>) {
    this.#write = write;
  }

  async mark(store: () => Promise<Saved>): Promise<void> {
    this.latest = store;
    this.#marks += 1;
    if (this.#marks - this.#savedMarks > this.#savedMarks * UNSAVED_SHARE) await this.save();
  }

  /** A failure is ignored: it only means that a crash would resume from an earlier cursor. */
  save(): Promise<void> {
    this.#saving = this.#saving
      .then(async () => {
        if (this.latest === undefined || this.#savedMarks === this.#marks) return;
        this.#savedMarks = this.#marks;
        await this.#write(await this.latest());
      })
      .catch(() => {});
    return this.#saving;
  }
}
