export const WINDOW = 4000;
export const MODEL_FAULTS = [
  "busy",
  "garbled",
  "overflow",
  "state",
  "policy",
  "credit",
  "key",
  "unknown-model",
  "refused",
];

/** A model whose answers show what its prompt held, so that the checkers can tell what was lost. */
export function think(world, facts, prompt) {
  const { random } = world;
  const calls = prompt.messages.flatMap((message) => message.calls ?? []);
  const texts = [prompt.system, ...prompt.messages.map(({ text }) => text), ...calls.map(({ result }) => result)];
  if (Buffer.byteLength(texts.join("")) / 4 > WINDOW) facts.problems.push("a prompt was over the window");
  if (calls.some(({ result }) => result === "")) facts.problems.push("a result was empty");
  const usage = random.chance(0.5) ? { inputTokens: texts.join("").length >> 2, outputTokens: 20 } : undefined;
  const reply = (text, made = []) => ({ kind: "reply", text, calls: made, cut: false, usage });

  // Few steps ask the model, and fewer still compact, so these faults get more than one chance.
  const chances = prompt.purpose === "compact" ? 10 : 2;
  const fault = Array.from({ length: chances }, () => world.faultAt("model", MODEL_FAULTS)).find(Boolean);
  if (fault) {
    world.reach(fault);
    const retryAfterMs = fault === "busy" ? random.pick([5000, 1_000_000]) : undefined;
    const reason = fault === "busy" ? `wait until ${world.clock.now() + retryAfterMs}` : fault;
    return { kind: "failure", class: fault, reason, retryAfterMs };
  }
  if (prompt.purpose === "compact") {
    const said = texts.join("").match(/(?<=^User: |kept:)say-\d+/gm) ?? [];
    return reply(["summary", ...said].join(" kept:"));
  }

  if (prompt.purpose === "read") {
    const batch = texts.join("").split("<batch>")[1];
    return reply(`saw ${[...batch.matchAll(/<call_\w+:(\d+)>/g)].map((match) => `#${match[1]}`).join(" ")}`);
  }
  const names = facts.plan
    ? prompt.messages.at(-1).text.startsWith("say-")
      ? facts.plan
      : []
    : improvise(random, prompt);
  const heard = prompt.messages.flatMap(({ role, text }) =>
    role === "user" ? (text.match(/(?<=^|kept:)say-\d+/g) ?? []) : [],
  );
  if (texts.some((text) => text.startsWith("(Some earlier turns"))) heard.push("in-part");
  if (names.length === 0) return reply(`heard ${heard.join(" ")} | and | that is all`);
  return reply(
    "",
    names.map((tool) => ({ providerId: "same", tool, arguments: "{}" })),
  );
}

function improvise(random, prompt) {
  if (random.chance(prompt.messages.at(-1).role === "user" ? 0.25 : 0.6)) return [];
  const names = [...prompt.tools.map(({ name }) => name), "effect", "effect", "absent"];
  return Array.from({ length: 1 + random.below(3) }, () => random.pick(names));
}
