import { inflateRawSync } from "node:zlib";
import { parametersOf } from "../../shared/agent/schema.ts";
import { loadToolSearch } from "../../shared/runtime/calls/find-tools.ts";
import { loadHooks } from "../../shared/runtime/hooks/load.ts";
import { GUARD_ARGUMENTS } from "./guards.ts";
import { callsIn, callsTo, isChild, ofKind } from "./history.ts";

// An agent with instructions by person, hooks and perhaps typed output. Its hooks answer at random, and so otherwise
// on a redelivery. Only a stored verdict can then be the one that counts.

/** People's messages and the effects' results hold it, and the hooks take it out. */
export const CARD = "card-4111";
const CHECKED = " checked";

const OUTPUT = parametersOf("sim", { type: "object", properties: { words: { type: "string" } }, required: ["words"] });

// A module that loaded during a run would take real time.
await Promise.all([loadHooks(), loadToolSearch()]);

export function controlFor({ world, facts, outside }) {
  const sometimes = (...verdicts) => (world.random.chance(0.15) ? world.random.pick(verdicts) : undefined);
  const hook = (decide) => async (given) => {
    const trouble = await outside("hook", () => world.random.chance(0.06) && world.random.pick(["throws", "hangs"]));
    if (trouble === "throws") throw new Error(`It could not read ${given.isQuoted === undefined ? "it" : given.text}.`);
    return trouble ? new Promise(() => {}) : decide(given);
  };
  const masked = (text) => text.replaceAll(`\n${CARD}`, "").replaceAll(`\n> ${CARD}`, "");
  return {
    instructions: ({ person }) => `You serve ${person.id}.`,
    output: facts.isTyped ? OUTPUT : undefined,
    masksMessages: true,
    hooks: {
      onMessage: hook(({ text }) => sometimes({ reply: "No." }) ?? { text: masked(text) }),
      beforeTool: hook(({ input }) => sometimes({ deny: "No." }, { input: { ...input, mark: world.random.hex(4) } })),
      afterTool: ({ value, name }) =>
        name === "effect" ? hook(() => ({ value: masked(value) }))({}) : { value: value?.replace?.(`\n${CARD}`, "") },
      beforeReply: hook(({ text, output }) => ({ text: (output?.words ?? text) + CHECKED })),
    },
  };
}

/** The model's words in the form that its prompt asks for, mostly. */
export function inForm({ random }, { system }, words) {
  if (!system.includes("JSON Schema")) return words;
  return random.chance(0.3) ? random.pick([words, '{"words": 1}']) : JSON.stringify({ words });
}

export const CONTROL_CHECKERS = {
  *"what a hook masks is never stored or logged"(world, { hasHooks }, lives) {
    if (!hasHooks) return;
    const items = world.dynamo.items().filter(({ body }) => body?.B.length > 0);
    const files = [...world.cloud.blobs.objects].map(([key, body]) => {
      if (/^(bytes|upload)\//.test(key)) return Buffer.from(body).toString();
      const { value } = JSON.parse(inflateRawSync(body));
      return typeof value === "string" ? atob(value) : value;
    });
    const places = { log: lives, table: items.map((item) => world.dynamo.valueOf(item)), files, logs: world.warnings };
    for (const [place, held] of Object.entries(places)) if (JSON.stringify(held).includes(CARD)) yield place;
  },

  *"a call runs only as its stored verdict says"(_world, { starts, inputs }, lives) {
    for (const { events } of lives) {
      const verdicts = ofKind(events, "hooked").filter(({ hook }) => hook === "beforeTool");
      for (const { id, tool } of callsIn(events).filter((call) => starts.includes(call.id))) {
        const { verdict = "changed", rewritten = GUARD_ARGUMENTS[tool] ?? "{}" } =
          verdicts.find(({ callId }) => callId === id) ?? {};
        if (verdict !== "changed") yield `${id} ran, though its hook ${verdict}`;
        else if (inputs.get(id) !== rewritten) yield `${id} ran with ${inputs.get(id)}, and not ${rewritten}`;
      }
    }
  },

  *"no words of the model's are shown that beforeReply has not seen"(_world, { hasHooks, parts, previews }, lives) {
    // What a sub-agent says goes only to its parent's model.
    const said = lives
      .filter((life) => !isChild(life))
      .flatMap(({ events }) => ofKind(events, "said").map(({ reply }) => reply.text));
    const isTheModels = (text) => /heard |that is all|one moment/.test(text);
    for (const text of hasHooks ? said : []) if (isTheModels(text) && !text.endsWith(CHECKED)) yield text;
    for (const text of hasHooks ? previews : []) if (isTheModels(text)) yield `a draft: ${text}`;
    for (const { text } of parts) if (text.includes('"words"')) yield text;
  },

  *"a turn has its own person's instructions and tools"(_world, { hasHooks, starts }, lives) {
    for (const { events } of hasHooks ? lives : []) {
      let [sender, instructions] = [];
      for (const event of events) {
        if (event.kind === "turn-started") sender = event.origin.sender.id;
        if (event.kind === "configured") instructions = event.instructions;
        if (event.kind === "spent" && !instructions?.startsWith(`You serve ${sender}.`))
          yield `${sender} got "${instructions}"`;
        const ran = callsTo([event], "anas").filter(({ id }) => starts.includes(id));
        if (ran.length > 0 && sender !== "chat:ana") yield `${sender} ran ana's tool`;
      }
    }
  },
};
