import { setTimeout } from "node:timers/promises";
import type { Door } from "../infra/local/host.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import type { ChatMessage } from "../shared/engine/view.ts";
import type { Upload } from "../shared/runtime/http/files.ts";
import type { Page } from "../shared/runtime/http/page.ts";
import type { Downloads, LocalFile } from "./files.ts";

export interface Observer {
  onReply(reply: ChatMessage): void | Promise<void>;
  /** Called when the progress line changes. Undefined means that there is none. */
  onProgress(text: string | undefined): void;
}

export interface Enclosed {
  /** In base64. */
  images?: string[];
  files?: LocalFile[];
}

export const POLL_MS = 50;

/** The end of a file's link, or of an address in the local bucket. */
const FILE_PATH = /\/(files(\/[^/]+){5}|presigned(\/[^/]+){2})$/;

/** One session, over the `http` channel. */
export class SessionClient {
  /** As of the last poll or send. */
  isBusy = false;
  /** `answer` is an approval that can be given here, and `approval` one that is asked elsewhere. */
  waitingFor: "answer" | Page["waitingFor"];
  isPaused = false;
  /** Whether a reply has come since the last send. */
  isAnswered = false;
  readonly #door: Door;
  readonly #session: string;
  #after = "";
  #awaiting = "";
  #latestAdmitted = "";
  #progress: string | undefined;

  constructor(door: Door, session: string) {
    this.#door = door;
    this.#session = session;
  }

  async send(text: string, { images, files: local = [] }: Enclosed = {}): Promise<void> {
    const files = await Promise.all(local.map((file) => this.#upload(file)));
    const { id } = await this.#request<{ id: string }>("messages", { text, images, files });
    [this.#awaiting, this.isBusy, this.isPaused, this.isAnswered] = [id, true, false, false];
  }

  /** The messages since the last call, which the first time is all of them. */
  async catchUp(): Promise<{ messages: ChatMessage[]; progress?: string }> {
    const messages: ChatMessage[] = [];
    for (;;) {
      const awaiting = this.#awaiting;
      const page = await this.#request<Page>(`messages?${new URLSearchParams({ after: this.#after, awaiting })}`);
      if (page.next === undefined) {
        // An idle session has progress while a background call runs.
        this.isBusy = page.status === "working" || page.progress !== undefined || awaiting !== this.#awaiting;
        this.waitingFor = page.waitingFor === "approval" && !page.isElsewhere ? "answer" : page.waitingFor;
        // Until our message is admitted, "paused" may be left from a pause that has been lifted.
        this.isPaused = /^paused(,|$)/.test(page.progress ?? "") && this.#latestAdmitted === this.#awaiting;
        return { messages, progress: page.progress };
      }
      messages.push(...page.messages);
      if (page.messages.some(({ id }) => id === awaiting)) this.#latestAdmitted = awaiting;
      this.#after = page.next;
    }
  }

  async poll(observer: Observer): Promise<void> {
    const { messages, progress } = await this.catchUp();
    const replies = messages.filter(({ role }) => role === "assistant");
    this.isAnswered ||= replies.length > 0;
    for (const reply of replies) await observer.onReply(reply);
    if (progress !== this.#progress) observer.onProgress(progress);
    this.#progress = progress;
  }

  /** Polls until everything sent so far is answered, waits for the outside, or is held by a pause. */
  async follow(observer: Observer): Promise<void> {
    for (await this.poll(observer); this.isBusy && !this.isPaused; await this.poll(observer)) await setTimeout(POLL_MS);
  }

  /** Saves a reply's files, and gives a line on each. One that fails sets the exit code, and the rest are still saved. */
  async save({ files = [] }: ChatMessage, downloads: Downloads): Promise<string[]> {
    const lines: string[] = [];
    for (const { name, url } of files) {
      try {
        lines.push(`Saved ${await downloads.save(name, await this.#download(url))}`);
      } catch (error) {
        process.exitCode ??= 1;
        const command = `wakeloop export ${JSON.stringify(`http:${this.#session}`)} --save-to DIR`;
        lines.push(`${name} was not saved (${messageOf(error)}). To try again: ${command}`);
      }
    }
    return lines;
  }

  async #download(url: string): Promise<Uint8Array> {
    const response = await fetch(this.#atDoor(url), { redirect: "manual" });
    const location = response.headers.get("location");
    if (location !== null) return this.#download(location);
    if (!response.ok) throw new Error(`its link gave the status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  }

  /** Addresses begin with WAKELOOP_URL, which may be a tunnel that is down, or another host altogether. */
  #atDoor(url: string): string {
    return this.#door.url + (FILE_PATH.exec(url)?.[0] ?? "");
  }

  /** Any file goes this way, since a message's body has no room for a large one. */
  async #upload({ name, bytes }: LocalFile): Promise<{ name: string; upload: string }> {
    const { upload, url, method } = await this.#request<Upload>("uploads", { size: bytes.length });
    const { ok, status } = await fetch(this.#atDoor(url), { method, body: bytes }).catch(hostGone);
    if (ok) return { name, upload };
    throw new WakeloopError("E_UNAVAILABLE", `The upload of ${name} got the status ${status}. Send it again.`);
  }

  async #request<T>(path: string, posted?: object): Promise<T> {
    const { url, token } = this.#door;
    const response = await fetch(`${url}/v1/sessions/${encodeURIComponent(this.#session)}/${path}`, {
      ...(posted && { method: "POST", body: JSON.stringify(posted) }),
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    }).catch(hostGone);
    const body = (await response.json()) as T & { error: { code: `E_${string}`; message: string } };
    if (response.ok) return body;
    throw new WakeloopError(body.error.code, body.error.message.replace(`${body.error.code}: `, ""));
  }
}

function hostGone(): never {
  throw new WakeloopError("E_HOST_GONE", "The host has stopped. Start it again, and the turn goes on.");
}
