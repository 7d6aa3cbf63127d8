import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { MODEL_KEY } from "../rig/model.ts";
import { Sandbox } from "../rig/sandbox.ts";

const NO_TELEMETRY = {
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
  LANGSMITH_TRACING: "false",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
  MASTRA_OFFLINE: "1",
};

/** A contestant that is one function, which takes `{ session, text }` and returns the answer. */
export function single({ name, entry, tables, plugins = [], install }) {
  return {
    name,
    tables,
    async build(outdir) {
      install?.();
      await build({
        entryPoints: { index: fileURLToPath(new URL(`../${entry}`, import.meta.url)) },
        outdir,
        outExtension: { ".js": ".mjs" },
        bundle: true,
        splitting: true,
        minify: true,
        format: "esm",
        platform: "node",
        target: "node24",
        mainFields: ["module", "main"],
        legalComments: "none",
        banner: { js: 'import{createRequire as requireAt}from"node:module";const require=requireAt(import.meta.url);' },
        logLevel: "error",
        plugins,
      });
      return outdir;
    },
    host(folder, world) {
      const model = { OPENAI_BASE_URL: `${world.model.url}/v1`, OPENAI_API_KEY: MODEL_KEY };
      const env = { ...world.env, ...model, ...NO_TELEMETRY, NODE_ENV: "production" };
      const sandbox = new Sandbox({ name, folder, env, handler: "index.handler", timeoutSeconds: 120 });
      return {
        functions: { agent: sandbox },
        asker: sandbox,
        async run(turns) {
          for (const turn of turns) {
            turn.sentAtMs = performance.now();
            turn.returned = await sandbox.invoke({ session: turn.session, text: turn.question });
            turn.endedAtMs = performance.now();
          }
        },
        answerTo: ({ returned }) => returned,
      };
    },
  };
}

export const FLOOR = single({ name: "Bare SDKs", entry: "agents/floor.js", tables: { turns: { keys: ["pk", "sk"] } } });
