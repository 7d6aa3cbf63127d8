import { inForm } from "./control.ts";
import { GUARD_ARGUMENTS } from "./guards.ts";
import { OUTLASTING } from "./outlast.ts";

export const WINDOW = 4000;
/** Enough to outlast a turn's retries, which faults that come one by one hardly ever do. */
const OUTAGE_REQUESTS = 10;
/** Each job and sub-agent leads to more turns, which would have no end if the model went on calling tools. */
const BUSY_REQUESTS = 9;
/** How the arguments of a script's calls begin, and no model's. */
export const BY_SCRIPT = "{  ";
/** How many requests each world's model has yet to fail. */
const outages = new WeakMap();

/** A move that shows what its prompt held, so that the checkers can tell what was lost. */
export function think({ random }, facts, prompt) {
  const calls = prompt.messages.flatMap((message) => message.calls ?? []);
  const texts = [prompt.system, ...prompt.messages.map(({ text }) => text), ...calls.map(({ result }) => result)];
  const all = texts.join("");
  if (Buffer.byteLength(all) / 4 > WINDOW) facts.badRequests.push("it was over the window");
  if (calls.some(({ result }) => result === "")) facts.badRequests.push("a result was empty");
  if ([all, ...calls.map((call) => call.arguments)].some((text) => text.includes(BY_SCRIPT)))
    facts.badRequests.push("it showed a script's call");
  const move = (text, tools = []) => ({ text, tools, usage: { inputTokens: all.length >> 2, outputTokens: 20 } });

  if (prompt.purpose === "compact")
    return move(["summary", ...(all.match(/(?<=^User: |kept:)say-\d+/gm) ?? [])].join(" kept:"));
  if (prompt.purpose === "read") {
    const batch = all.split("<batch>")[1];
    return move(`saw ${[...batch.matchAll(/<call_\w+:(\d+)>/g)].map((match) => `#${match[1]}`).join(" ")}`);
  }
  const planned = facts.plan && planFor(facts, prompt.messages.at(-1).text);
  const tools =
    planned ??
    ((facts.outlasts || facts.hasFiles) && facts.requests.length > BUSY_REQUESTS ? [] : improvise(random, prompt));
  if (tools.length > 0) return move(!planned && random.chance(0.2) ? "one moment" : "", tools);
  const heard = prompt.messages.flatMap(({ role, text }) =>
    role === "user" ? (text.match(/(?<=^|kept:)say-\d+/g) ?? []) : [],
  );
  if (texts.some((text) => text.startsWith("(Some earlier turns"))) heard.push("in-part");
  return move(inForm({ random }, prompt, `heard ${heard.join(" ")} | and | that is all`));
}

function planFor({ plan, childsPlan = [] }, text) {
  return text.startsWith("say-") ? plan : text === "Do it." ? childsPlan : [];
}

function improvise(random, prompt) {
  if (random.chance(prompt.messages.at(-1).role === "user" ? 0.25 : 0.6)) return [];
  const names = [...prompt.tools.map(({ name }) => name), "effect", "effect", "absent", "anas"];
  if (names.includes("paysThem")) names.push(...Array(4).fill(["large", "paysThem", "paysUs"]).flat());
  const waiting = names.filter((name) => OUTLASTING.includes(name));
  const pickOther = () => random.pick(waiting.length > 0 && random.chance(0.55) ? waiting : names);
  const pick = () =>
    names.includes("script") && random.chance(0.5) ? random.pick(["script", "script", "gives"]) : pickOther();
  return Array.from({ length: 1 + random.below(3) }, pick);
}

/** Few steps ask the model, and fewer still compact, so its faults get more than one chance. */
export function modelFault(world, { purpose }, choices) {
  const left = outages.get(world) ?? 0;
  if (left > 0 && choices.includes("busy")) {
    outages.set(world, left - 1);
    return "busy";
  }
  for (let chances = purpose === "compact" ? 10 : 2; chances > 0; chances--) {
    const fault = world.faultAt("model", choices);
    if (fault === "busy" && world.random.chance(0.25)) outages.set(world, OUTAGE_REQUESTS);
    if (fault) return fault;
  }
}

/** A failure of this class, or the move, as the model's client would hand it over. */
export function directReply(world, fault, { text, tools, usage }) {
  if (fault === undefined) {
    const calls = tools.map((tool) => ({ providerId: "same", tool, arguments: argumentsFor(tool) }));
    return { kind: "reply", text, calls, cut: false, usage: world.random.chance(0.5) ? usage : undefined };
  }
  const retryAfterMs = fault === "busy" ? world.random.pick([5000, 1_000_000]) : undefined;
  const reason = fault === "busy" ? `wait until ${world.clock.now() + retryAfterMs}` : fault;
  return { kind: "failure", class: fault, reason, retryAfterMs };
}

const TASK = '{"task":"Do it."}';
const ARGUMENTS = {
  ...GUARD_ARGUMENTS,
  find_tools: '{"query":"rare"}',
  helper: TASK,
  inner: TASK,
  handoff: '{"reason":"Help."}',
};

export const argumentsFor = (tool) => ARGUMENTS[tool] ?? "{}";
