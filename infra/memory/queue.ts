import type { SendOptions } from "../../shared/base/ports.ts";

export interface QueuedMessage {
  id: string;
  body: string;
  groupId?: string;
  traceHeader?: string;
  sentAtMs: number;
  visibleAtMs: number;
  receiveCount: number;
}

/** A request that SQS would refuse. `type` is the name of its error. */
export class QueueRefusal extends Error {
  readonly type: string;

  constructor(type: string, message: string) {
    super(message);
    this.type = type;
  }
}

const BODY_BYTES_MAX = 1024 * 1024;
const DEDUPLICATION_MS = 5 * 60_000;
const FORBIDDEN_CHARACTER = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const MESSAGE_TAG = /^[\x21-\x7e]{1,128}$/;
const HIDE_SECONDS_MAX = 12 * 60 * 60;

/** SQS's rules for one queue, with no clock and no I/O of its own. A FIFO queue is in high-throughput mode, as the stack's are. */
export class MemoryQueue {
  readonly fifo: boolean;
  /** In the order in which they were sent. */
  readonly messages = new Map<string, QueuedMessage>();
  visibilitySeconds = 30;
  redrive: { to: MemoryQueue; maxReceiveCount: number } | undefined;
  /** Called when a message has been added, changed or removed. */
  onChange: (id: string) => void = () => {};
  readonly #sentAtMs = new Map<string, number>();
  readonly #receivedAtMs = new Map<string, number>();

  constructor(fifo: boolean) {
    this.fifo = fifo;
  }

  /** A duplicate is dropped, and the send still succeeds. */
  send(id: string, body: string, options: SendOptions & { traceHeader?: string }, nowMs: number): void {
    const { groupId, deduplicationId, delaySeconds = 0, traceHeader } = options;
    check(body !== "", "A message must have a body.", "MissingParameter");
    check(Buffer.byteLength(body) <= BODY_BYTES_MAX, "A message may have up to 1 MiB.");
    check(!FORBIDDEN_CHARACTER.test(body), "The message holds a forbidden character.", "InvalidMessageContents");
    check(isWholeUpTo(delaySeconds, this.fifo ? 0 : 900), "DelaySeconds must be 0 to 900, and 0 on a FIFO queue.");
    check(
      [groupId, deduplicationId].every((tag) => tag === undefined || MESSAGE_TAG.test(tag)),
      "A group or deduplication id is invalid.",
    );
    check(!this.fifo || groupId !== undefined, "A FIFO queue needs MessageGroupId.", "MissingParameter");
    check(
      this.fifo === (deduplicationId !== undefined),
      "A FIFO queue needs MessageDeduplicationId, and a standard queue takes none.",
    );
    if (this.fifo && this.#isDuplicate(`${groupId} ${deduplicationId}`, nowMs)) return;
    this.#put({
      id,
      body,
      groupId,
      traceHeader,
      sentAtMs: nowMs,
      visibleAtMs: nowMs + delaySeconds * 1000,
      receiveCount: 0,
    });
  }

  receive(nowMs: number, hideSeconds = this.visibilitySeconds): (QueuedMessage & { receipt: string }) | undefined {
    checkHideSeconds(hideSeconds);
    for (const message of this.fifo ? this.#heads() : this.#quietFirst(nowMs)) {
      if (message.visibleAtMs > nowMs) continue;
      if (this.redrive !== undefined && message.receiveCount >= this.redrive.maxReceiveCount) {
        this.redrive.to.#put({ ...message, receiveCount: 0 });
        this.#remove(message.id);
        return this.receive(nowMs, hideSeconds);
      }
      return this.#hand(message, nowMs, hideSeconds);
    }
    return undefined;
  }

  /** Unlike `receive`, it may take several of one group, in their order, if none of that group is in flight. */
  receiveBatch(nowMs: number, max: number, hideSeconds: number): (QueuedMessage & { receipt: string })[] {
    check(isWholeUpTo(max - 1, 9), "MaxNumberOfMessages must be 1 to 10.");
    checkHideSeconds(hideSeconds);
    const busy = new Set<string | undefined>();
    const visible = [...this.messages.values()].filter(({ groupId, visibleAtMs }) => {
      if (this.fifo && visibleAtMs > nowMs) busy.add(groupId);
      return visibleAtMs <= nowMs && !busy.has(groupId);
    });
    return visible.slice(0, max).map((message) => this.#hand(message, nowMs, hideSeconds));
  }

  /**
   * With a receipt that is no longer the latest, SQS may leave the message and still report success. A FIFO queue refuses
   * a receipt whose time has run out. Lambda's own poller, whose failures no handler sees, gives no `nowMs`.
   */
  delete(receipt: string, nowMs?: number): void {
    const message = this.#heldBy(receipt);
    if (this.fifo && nowMs !== undefined && this.messages.has(parseReceipt(receipt).id))
      check(message !== undefined && message.visibleAtMs > nowMs, "The receipt handle has expired.");
    if (message !== undefined) this.#remove(message.id);
  }

  hide(receipt: string, seconds: number, nowMs: number): void {
    const message = this.#heldBy(receipt);
    checkHideSeconds(seconds);
    check(message !== undefined && message.visibleAtMs > nowMs, "The message is not in flight.", "MessageNotInflight");
    const heldMs = nowMs - (this.#receivedAtMs.get(message.id) ?? nowMs);
    check(heldMs / 1000 + seconds <= HIDE_SECONDS_MAX, "A message can be hidden for 12 hours from its receipt.");
    this.#put({ ...message, visibleAtMs: nowMs + seconds * 1000 });
  }

  /** Undoes a receive whose message nobody got. */
  putBack(before: QueuedMessage): void {
    if (this.#heldBy(`${before.id}:${before.receiveCount + 1}`) !== undefined) this.#put(before);
  }

  /** When the next message can be received. Infinite if the queue is empty. */
  nextVisibleAtMs(): number {
    let atMs = Number.POSITIVE_INFINITY;
    for (const message of this.#heads()) atMs = Math.min(atMs, message.visibleAtMs);
    return atMs;
  }

  /** On a FIFO queue, only the oldest message of each group is ever handed out. */
  *#heads(): Generator<QueuedMessage> {
    const groups = new Set<string | undefined>();
    for (const message of this.messages.values()) {
      if (!this.fifo || !groups.has(message.groupId)) yield message;
      groups.add(message.groupId);
    }
  }

  /** A standard queue is fair: the groups with the fewest messages in flight go first. */
  #quietFirst(nowMs: number): QueuedMessage[] {
    const [all, inFlight] = [[...this.messages.values()], new Map<string | undefined, number>()];
    const load = ({ groupId }: QueuedMessage): number => inFlight.get(groupId) ?? 0;
    for (const message of all) {
      const isInFlight = message.receiveCount > 0 && message.visibleAtMs > nowMs;
      if (isInFlight && message.groupId !== undefined) inFlight.set(message.groupId, load(message) + 1);
    }
    return all.sort((a, b) => load(a) - load(b));
  }

  #isDuplicate(id: string, nowMs: number): boolean {
    for (const [old, atMs] of this.#sentAtMs) {
      if (atMs > nowMs - DEDUPLICATION_MS) break;
      this.#sentAtMs.delete(old);
    }
    if (this.#sentAtMs.has(id)) return true;
    this.#sentAtMs.set(id, nowMs);
    return false;
  }

  #hand(message: QueuedMessage, nowMs: number, hideSeconds: number): QueuedMessage & { receipt: string } {
    const received = { ...message, receiveCount: message.receiveCount + 1, visibleAtMs: nowMs + hideSeconds * 1000 };
    this.#receivedAtMs.set(message.id, nowMs);
    this.#put(received);
    return { ...received, receipt: `${received.id}:${received.receiveCount}` };
  }

  #heldBy(receipt: string): QueuedMessage | undefined {
    const { id, receiveCount } = parseReceipt(receipt);
    const message = this.messages.get(id);
    return message?.receiveCount === receiveCount ? message : undefined;
  }

  #put(message: QueuedMessage): void {
    this.messages.set(message.id, message);
    this.onChange(message.id);
  }

  #remove(id: string): void {
    this.messages.delete(id);
    this.#receivedAtMs.delete(id);
    this.onChange(id);
  }
}

function parseReceipt(receipt: string): Pick<QueuedMessage, "id" | "receiveCount"> {
  const [, id, receiveCount] = /^(.+):(\d+)$/.exec(receipt) ?? [];
  check(id !== undefined, "The receipt handle is invalid.", "ReceiptHandleIsInvalid");
  return { id, receiveCount: Number(receiveCount) };
}

function checkHideSeconds(seconds: number): void {
  check(isWholeUpTo(seconds, HIDE_SECONDS_MAX), `VisibilityTimeout must be 0 to ${HIDE_SECONDS_MAX}.`);
}

export function isWholeUpTo(value: number, max: number): boolean {
  return Number.isInteger(value) && value >= 0 && value <= max;
}

function check(condition: boolean, message: string, type = "InvalidParameterValue"): asserts condition {
  if (!condition) throw new QueueRefusal(type, message);
}
