import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These start many processes, synthesise a stack, drive a browser or run for long. */
const SLOW = [
  "tests/system/e2e/!(durability).test.ts",
  "tests/{bench,cli/console,infra/deploy}/**/*.test.ts",
  "tests/cli/inspect.test.ts",
  "tests/system/{bundles,fuzz,kills,llama}/*.test.ts",
  "tests/system/injection/agentdojo.test.ts",
  "tests/system/limits/{full-disk,past-limit}.test.ts",
  "tests/system/package/install.test.ts",
  "tests/shared/{inspect/{paging,prompt},runtime/{step/long-session,waits/many}}.test.ts",
  "tests/shared/tools/{mcp-revisions,memory-e2e,workspace-processes}.test.ts",
  "tests/shared/tools/sandbox/{chart,run-code,sandbox}.test.ts",
  "examples/analyst/agent.test.ts",
  "tests/simulation/{breaks,every-fault}.test.ts",
];
/** The quick tier runs these on our stand-ins for AWS, and the slow tier on moto. */
const CONTRACTS = "tests/shared/storage/{ports,queues}.test.ts";
const INSTALLED = "**/node_modules/**";
const TIERS = [
  // Its files share their processes, since loading the source anew takes longer than most of them run.
  { name: "quick", include: ["{tests,examples}/**/*.test.ts"], exclude: [...SLOW, INSTALLED], isolate: false },
  { name: "slow", include: [...SLOW, CONTRACTS], exclude: [INSTALLED] },
  // A part of the quick tier, for a second version of Node.
  {
    name: "node",
    include: ["tests/shared/{aws,base,models}/**/*.test.ts", "tests/infra/*.test.ts"],
    exclude: SLOW,
    isolate: false,
  },
];

const LONGEST = /\/(lifecycle|install|load-check|kills|every-fault|budgets)\.test\.ts$/;

/** A long file that started last would run alone. Vitest goes by a file's size until it has timed it. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const weight = ({ moduleId, project }) => (project.name === "slow" ? 1 + Number(LONGEST.test(moduleId)) : 0);
    return (await super.sort(files)).sort((a, b) => weight(b) - weight(a));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    projects: (mode === "sample" ? [{ name: "sample", include: ["tests/format/make.ts"] }] : TIERS).map((test) => ({
      extends: true,
      test: { ...test, provide: { tier: test.name } },
    })),
    // One more than there are cores, since some file is nearly always waiting for a timer.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: LongestFirst },
    globalSetup: "tests/support/compile-cache.ts",
    setupFiles: ["tests/support/clean-up.ts"],
    // The synthesised bundles are loaded by Node itself, as on Lambda.
    server: { deps: { external: [/asset\.\w+/] } },
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    },
    // A guard against hangs, not a measure of speed.
    testTimeout: 360_000,
    hookTimeout: 180_000,
  },
}));
