/**
 * Ways to break the rules of docs/internals/architecture.md. Each is a change to one file's text, made only in the bundle that
 * the simulation is run from. One whose text is no longer there fails, and must be brought up to date.
 */
export const BREAKS = [
  {
    rule: 1,
    what: "a record is put without its condition",
    file: "shared/storage/log.ts",
    change: ['storage.table.put(item, "if-absent")', 'storage.table.put(item, "always")'],
  },
  {
    rule: 1,
    what: "the log is read without ConsistentRead",
    file: "shared/aws/table.ts",
    change: [/ConsistentRead: true,\s+ExclusiveStartKey/, "ExclusiveStartKey"],
  },
  {
    rule: 2,
    what: "a step that loses its race acknowledges",
    file: "shared/runtime/step/step.ts",
    change: [
      "if (!(error instanceof WriteConflict) || conflicts === CONFLICTS_MAX) throw error;",
      "if (error instanceof WriteConflict) return; throw error;",
    ],
  },
  {
    rule: 3,
    what: "a duplicate input performs nothing",
    file: "shared/engine/decide.ts",
    change: ["const isFresh =", "if (!isModelsTurn && !isNew) return; const isFresh ="],
  },
  {
    rule: 4,
    what: "wakes share one deduplication id",
    file: "shared/storage/queue/send.ts",
    change: ["return [randomId()];", "return [message.kind];"],
  },
  {
    rule: 4,
    what: "a timer that comes early is not set again",
    file: "shared/engine/arm.ts",
    change: [
      "if (wait.untilMs === undefined) return [];",
      'if (wait.untilMs === undefined || waitsOf(tx.loaded).some((old) => old.untilMs === wait.untilMs && ["retry", "reply"].includes(old.kind))) return [];',
    ],
  },
  {
    rule: 5,
    what: "any expired claim is retaken",
    file: "shared/storage/claims.ts",
    change: ["if (!idempotent || claim.cancel", "if (claim.cancel"],
  },
  {
    rule: 5,
    what: "a worker that meets a live claim deletes its message",
    file: "shared/runtime/calls/work.ts",
    change: ["return { againAtMs: standing.deadlineMs };", "return undefined;"],
  },
  {
    rule: 6,
    what: "a step cancels a call without winning its claim",
    file: "shared/storage/claims.ts",
    change: [
      "cancel(): Promise<Claim> {",
      'cancel(): Promise<Claim> { return Promise.resolve({ state: "done", outcome: NEVER_RAN });',
    ],
  },
  {
    rule: 7,
    what: "a send whose outcome is unknown gets a receipt",
    file: "shared/runtime/step/channel-client.ts",
    change: [
      'return { kind: "retry", reason: messageOf(error) };',
      'return { kind: "sent", isLast: index >= text.split(" | ").length - 1 };',
    ],
  },
  {
    rule: 8,
    what: "the sweep returns no dead letter",
    file: "shared/runtime/schedules/sweep.ts",
    change: ["await ports[name].send(fate.body,", "void (fate.body,"],
  },
  {
    rule: 8,
    what: "a redelivered step records no attempt",
    file: "shared/engine/decide.ts",
    change: ['tx.add({ kind: "attempted" });', ""],
  },
  {
    rule: 8,
    what: "a lost reading is charged as whole batches",
    file: "shared/engine/decide.ts",
    change: ["sum(prompts, promptTokens)", "sum(prompts, promptTokens) * tx.config.readParallel"],
  },
  {
    rule: 9,
    what: "a model's failure is thrown, and not committed",
    file: "shared/engine/recover.ts",
    change: [/tx\.add\(\{ kind: "model-failed"[^;]*;/, "throw new Error(reason);"],
  },
  {
    rule: 12,
    what: "a large message waits in the bucket unsealed",
    file: "shared/storage/queue/send.ts",
    change: ["if (!post.masksMessages) {", "if (true) {"],
  },
  {
    rule: 12,
    what: "a worker runs a call as the model wrote it",
    file: "shared/engine/fold.ts",
    change: ["({ ...call, rewritten })", "call"],
  },
  {
    rule: 12,
    what: "a draft is shown before the hook has seen it",
    file: "shared/runtime/step/live.ts",
    change: ["hasDrafts ? onText : undefined", "onText"],
  },
  {
    rule: 13,
    what: "a wait does not look for an event that came before it",
    file: "shared/runtime/waits/end.ts",
    change: ["if (event === undefined) return;", "return;"],
  },
  {
    rule: 13,
    what: "a stop does not reach a sub-agent",
    file: "shared/engine/park.ts",
    change: [/return cancelSubagent\([^;]*;/, "return;"],
  },
  {
    rule: 13,
    what: "a deleted session leaves its sub-agents",
    file: "shared/runtime/operate/purge.ts",
    change: [/return forgetChild\([^;]*;/, "return;"],
  },
  {
    rule: 13,
    what: "the asker may approve at the desk",
    file: "shared/engine/desk.ts",
    change: ["via === undefined && isAsker &&", "false &&"],
  },
  {
    rule: 13,
    what: "a request that is over is filed all the same",
    file: "shared/runtime/waits/stale.ts",
    change: ["if (isAsked ||", "if (true ||"],
  },
  {
    rule: 13,
    what: "a turn starts during a takeover",
    file: "shared/engine/decide.ts",
    change: ["if (tx.state.takeover === undefined) yield*", "yield*"],
  },
  {
    rule: 13,
    what: "a customer's message is not shown to the staff",
    file: "shared/engine/admit.ts",
    change: ["if (command === undefined) relay(tx, message);", ""],
  },
  {
    rule: 13,
    what: "a trigger's event that comes again is new",
    file: "shared/runtime/schedules/fire-trigger.ts",
    change: ["hash(event.id ??", "hash(ports.randomId() ??"],
  },
  {
    rule: 7,
    what: "an upload whose outcome is unknown gets a receipt",
    file: "shared/runtime/step/send-files.ts",
    change: ['{ kind: isUnreadable(error) ? "refused" : "retry",', '{ kind: "sent", isLast: false,'],
  },
  {
    rule: 7,
    what: "a file that the platform refuses gets no link",
    file: "shared/runtime/step/send-files.ts",
    change: ['if (result.kind === "sent" || result.kind === "retry") return', "return"],
  },
  {
    rule: 7,
    what: "a file is sent as text",
    file: "shared/storage/files.ts",
    change: ["return Buffer.from(bytes);", "return Buffer.from(Buffer.from(bytes).toString());"],
  },
  {
    rule: 7,
    what: "a file that has gone ahead goes with the answer too",
    file: "shared/engine/fold.ts",
    change: ["(file) => !isIn(sent, file)", "() => true"],
  },
  {
    rule: 13,
    what: "a deleted session leaves its files",
    file: "shared/runtime/operate/purge.ts",
    change: ["of keys.BLOB_KINDS", 'of keys.BLOB_KINDS.filter((each) => each !== "bytes")'],
  },
  {
    rule: 15,
    what: "a script is run again before all its calls are over",
    file: "shared/engine/scripts.ts",
    change: ['inner.some(({ state }) => state !== "settled")', 'inner.some((call) => call.state === "running")'],
  },
  {
    rule: 15,
    what: "a script is run again without its calls' results",
    file: "shared/engine/call-context.ts",
    change: ["script: scriptOf(state, call)", "script: undefined"],
  },
  {
    rule: 15,
    what: "a script stays in its turn when its calls become jobs",
    file: "shared/engine/park.ts",
    change: ['of callsIn(tx.state, "calling")', "of []"],
  },
  {
    rule: 15,
    what: "a script's calls stay beside its result",
    file: "shared/engine/fold-scripts.ts",
    change: ["(call) => !inner.includes(call)),", "() => true).map((call) => ({ ...call, calledBy: undefined })),"],
  },
  {
    rule: 14,
    what: "a stored answer is joined to a draft that it does not begin with",
    file: "shared/runtime/http/stream/telling.ts",
    change: ['return this.#endText({ kind: "retract", id: this.#textId, failure });', "return [];"],
  },
  {
    rule: 16,
    what: "any source vouches for any value",
    file: "shared/runtime/step/tracing/tracer.ts",
    change: ["holds(source, text, leaf, tool)", "true"],
  },
];
