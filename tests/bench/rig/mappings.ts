const DELAY_MS_MAX = 900_000;
const TIMER_ROUNDS_MAX = 5;

/**
 * Event source mappings with no delay: a message goes to its function as soon as that is free.
 * Each of `mappings` is `{ queue, sandbox }`. `onInvoke` sees each delivery, and may hold it up.
 */
export function connectQueues(mappings, onInvoke) {
  /** Resolves when every function is idle, and no message is due within `aheadMs`. */
  function drain(aheadMs = 0) {
    return new Promise((resolve, reject) => {
      const busy = new Set();
      function dispatch() {
        for (const mapping of mappings) {
          const { queue, sandbox } = mapping;
          const message = !busy.has(mapping) && queue.receive(Date.now() + aheadMs);
          if (!message) continue;
          busy.add(mapping);
          const arrived = Promise.resolve(onInvoke());
          arrived
            .then(() => deliver(sandbox, message))
            .then(() => {
              queue.delete(message.receipt);
              busy.delete(mapping);
              dispatch();
            }, reject);
        }
        if (busy.size > 0) return;
        listen(() => {});
        resolve();
      }
      listen(() => queueMicrotask(() => busy.size > 0 && dispatch()));
      dispatch();
    });
  }

  function listen(onChange) {
    for (const { queue } of mappings) queue.onChange = onChange;
  }

  return {
    drain,
    /** A timer that outlasts its turn still costs its invocations. Fired now, they count toward that turn. */
    async fireTimers() {
      for (let round = 0; mappings.some(({ queue }) => queue.messages.size > 0); round++) {
        if (round === TIMER_ROUNDS_MAX) throw new Error("The queues never empty.");
        await drain(DELAY_MS_MAX);
      }
    },
  };
}

async function deliver(sandbox, { id, receipt, body, receiveCount, sentAtMs, groupId }) {
  const attributes = {
    ApproximateReceiveCount: String(receiveCount),
    SentTimestamp: String(sentAtMs),
    MessageGroupId: groupId,
  };
  const record = { messageId: id, receiptHandle: receipt, body, attributes, messageAttributes: {} };
  const { batchItemFailures } = await sandbox.invoke({ Records: [{ ...record, eventSource: "aws:sqs" }] });
  if (batchItemFailures.length > 0) throw new Error(`A function gave its message back: ${body.slice(0, 300)}`);
}
