import { defineConfig } from "vitest/config";

/** These start many processes, synthesise a stack, drive a browser or run for long. */
const SLOW = [
  "tests/system/e2e/!(durability).test.ts",
  "tests/{bench,cli/console,infra/deploy}/**/*.test.ts",
  "tests/system/{bundles,fuzz,kills}/*.test.ts",
  "tests/system/limits/{full-disk,past-limit}.test.ts",
  "tests/system/package/install.test.ts",
  "tests/shared/{channels/outage,inspect/prompt,runtime/step/long-session}.test.ts",
  "tests/shared/tools/{mcp-revisions,memory-e2e,workspace-processes}.test.ts",
  "tests/simulation/{breaks,every-fault}.test.ts",
];
const INSTALLED = "**/node_modules/**";
const TIERS = [
  { name: "quick", include: ["{tests,examples}/**/*.test.ts"], exclude: [...SLOW, INSTALLED] },
  { name: "slow", include: SLOW, exclude: [INSTALLED] },
];

export default defineConfig(({ mode }) => ({
  test: {
    projects: (mode === "sample" ? [{ name: "sample", include: ["tests/format/make.ts"] }] : TIERS).map((test) => ({
      extends: true,
      test,
    })),
    maxWorkers: "100%",
    // The synthesised bundles are loaded by Node itself, as on Lambda.
    server: { deps: { external: [/asset\.\w+/] } },
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    },
    // A guard against hangs, not a measure of speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
}));
