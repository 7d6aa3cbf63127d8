import { SCRIPTED } from "../../shared/base/hidden.ts";
import { defineTool, toolReturn, waitFor } from "../../shared/index.ts";
import { CARD } from "./control.ts";
import { fileFrom } from "./files.ts";
import { GUARDED } from "./guards.ts";
import { OUTLASTING } from "./outlast.ts";
import { Random } from "./random.ts";
import { script } from "./scripts.ts";

export const CHUNKS = 12;
/** Those that leave a mark outside each time that they start. */
export const EFFECTS = ["effect", "guarded", "remote", "later", "anas", "rare", "refund", "paysUs", "paysThem"];

/** Only an agent with files has these. */
const WITH_FILES = ["gives", "givesLater", "script"];

const NOISE = new Random(1).hex(40_000);
const chunk = (ctx, index) => `<${ctx.idempotencyKey}:${index}>\n${"line of text\n".repeat(index === 5 ? 700 : 80)}`;
const fetching = ({ outside }) => outside("fetch", () => {});

async function effect(ctx, { world, facts, process, outside }, input) {
  facts.inputs.set(ctx.idempotencyKey, JSON.stringify(input));
  await outside("effect", () => facts.starts.push(ctx.idempotencyKey));
  facts.versions.set(ctx.idempotencyKey, process.version);
  await process.ports.clock.sleep(world.random.pick([10, 3000]), ctx.signal);
  facts.finishes.push(ctx.idempotencyKey);
  return `done\n${CARD}`;
}

async function build({ session, idempotencyKey: callId }, { world, facts, process, outside }) {
  const key = world.random.pick([callId, callId, "shared", undefined]);
  await outside("build", () => facts.onBuild({ session, callId, key }));
  await process.ports.clock.sleep(world.random.pick([10, 2000]));
  return waitFor({ key, timeoutSeconds: world.random.pick([3, 600, 3 * 86_400, 3 * 86_400]) });
}

async function* give(ctx, scene) {
  yield fileFrom(ctx, 0);
  await fetching(scene);
  if (scene.world.random.chance(0.3)) yield fileFrom(ctx, 1);
  return scene.facts.outlasts && scene.world.random.chance(0.3) ? build(ctx, scene) : "given";
}

/** `run` and `prepare` take the context, and the scene of the process that runs them. */
const TOOLS = {
  effect: { run: effect },
  guarded: { approval: "always", approvalTimeoutSeconds: 3600, run: effect },
  paysUs: { ...GUARDED, run: effect },
  paysThem: { ...GUARDED, run: effect },
  remote: { runOn: "laptop", run: effect, prepare: (_ctx, scene) => fetching(scene) },
  later: { background: true, run: effect },
  anas: { when: ({ person }) => person.id === "chat:ana", run: effect },
  rare: { deferred: true, run: effect },
  refund: { approval: "always", approvalTimeoutSeconds: 3600, run: effect },
  waits: { idempotent: true, run: build },
  waitsLater: { background: true, run: build },
  gives: { idempotent: true, run: give },
  givesLater: { background: true, run: give },
  script: { [SCRIPTED]: true, idempotent: true, run: script },
  chunks: {
    idempotent: true,
    async *run(ctx, scene) {
      for (let index = 0; index < CHUNKS; index++) {
        if (index % 4 === 0) await fetching(scene);
        yield toolReturn(`${index}`, { category: "progress" });
        yield toolReturn(chunk(ctx, index), { category: "map", summary: `chunk ${index}` });
      }
      return "Sum up.";
    },
  },
  resumes: {
    idempotent: true,
    timeoutSeconds: 3,
    async *run(ctx, { world, outside }) {
      if (ctx.cursor !== undefined) world.reach("resumed");
      for (let index = Number(ctx.cursor ?? -1) + 1; index < CHUNKS; index++) {
        await outside("fetch", () => world.clock.sleep(400));
        ctx.state.set(ctx.idempotencyKey, (ctx.state.get(ctx.idempotencyKey) ?? 0) + 1);
        yield toolReturn(chunk(ctx, index), { category: "map", cursor: `${index}` });
      }
    },
  },
  remind: {
    idempotent: true,
    run: ({ schedules, idempotencyKey: text }) => schedules.create({ text, in: text.at(-1) < "8" ? "1s" : "20m" }),
  },
  regret: {
    idempotent: true,
    run: async ({ schedules, idempotencyKey: text }) =>
      schedules.cancel((await schedules.create({ text, in: "20m" })).id),
  },
  relay: {
    mergeContext: true,
    run(ctx) {
      ctx.neural.emit("relayed", ctx.toolCallId);
      ctx.neural.send("http:other", ctx.toolCallId);
    },
  },
  listener: {
    on: { relayed: (id, { state }) => state.set(id, (state.get(id) ?? 0) + 1) },
    prepare: (ctx, { outside }) => outside("fetch", () => ctx.state.set("prepared", true)),
    promptPosition: "after-input",
    formatPrompt: ({ state }) => state.get("prepared") && "prepared",
    run: (ctx) => ctx.cache.set("heard", true),
  },
  large: { idempotent: true, untrusted: true, run: () => NOISE },
  hang: { timeoutSeconds: 5, run: () => new Promise(() => {}) },
  throws: {
    run() {
      throw new Error("as planned");
    },
  },
};

/** What a deploy changes: a tool goes, one moves off its worker, and five get a new version. */
const DEPLOYED = {
  throws: null,
  remote: { runOn: undefined },
  guarded: { version: "2" },
  effect: { version: "2" },
  refund: { version: "2" },
  resumes: { version: "2" },
  script: { version: "2" },
};

// Checking a definition costs more than most steps, so it is done once.
const VERSIONS = [{}, DEPLOYED].map((changes) =>
  Object.entries(TOOLS)
    .filter(([name]) => changes[name] !== null)
    .map(([name, options]) =>
      defineTool({ name, description: name, timeoutSeconds: 20, ...options, ...changes[name] }),
    ),
);

export function toolsFor(scene) {
  const tools = VERSIONS[scene.world.version - 1].filter(
    ({ name, when, deferred, guard }) =>
      (scene.facts.hasGuards || !guard) &&
      (scene.facts.hasHooks || !(when || deferred)) &&
      (scene.facts.outlasts || !OUTLASTING.includes(name)) &&
      (scene.facts.hasFiles || !WITH_FILES.includes(name)),
  );
  return tools.map((tool) => ({
    ...tool,
    run: (input, ctx) => tool.run(ctx, scene, input),
    prepareRequired: scene.facts.prepares && scene.facts.needsPrepare && tool.name === "listener",
    prepare: scene.facts.prepares && tool.prepare ? (ctx) => tool.prepare(ctx, scene) : undefined,
  }));
}
