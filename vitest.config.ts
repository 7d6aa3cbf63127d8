import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "sample" ? ["tests/format/make.ts"] : ["tests/**/*.test.ts", "examples/**/*.test.ts"],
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
