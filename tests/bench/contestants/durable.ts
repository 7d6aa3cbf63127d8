import { install } from "./peers.ts";
import { FLOOR, single } from "./single.ts";

/** Lambda has what Wakeloop's `step` has, and Vercel its standard machine. */
const MEMORY_MB = { lambda: 512, vercel: 2048 };

/** The peers' packages are there only after `install`, so whatever imports one is loaded late. */
const load = (path) => import(`../durable/${path}`);

/** Workflow imports this CommonJS package late, and in a split bundle such an import has no named exports. */
const namedWaitUntil = {
  name: "named-wait-until",
  setup(build) {
    build.onResolve({ filter: /^@vercel\/functions$/ }, ({ kind, resolveDir }) =>
      kind === "dynamic-import" ? { path: resolveDir, namespace: "wait-until" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "wait-until" }, ({ path }) => ({
      resolveDir: path,
      contents: 'export { waitUntil } from "@vercel/functions";',
    }));
  },
};

function durable({ name, platform, entry, compile }) {
  const bare = single({
    name,
    entry: `durable/${platform}/${entry}.js`,
    tables: FLOOR.tables,
    plugins: [namedWaitUntil],
  });
  return {
    ...bare,
    platform,
    async build(outdir) {
      install("durable");
      await compile?.(entry);
      return bare.build(outdir);
    },
    async host(folder, world, cleanup) {
      function newSandbox(env) {
        const { asker } = bare.host(folder, { ...world, env: { ...world.env, ...env } });
        return Object.assign(asker, { memoryMb: MEMORY_MB[platform] });
      }
      return (await load(`${platform}/service.js`)).host(newSandbox, world, cleanup);
    },
  };
}

const compile = async (entry) => (await load("vercel/build.js")).compile(entry);

export const DURABLE_PEERS = [
  { name: "Lambda durable", platform: "lambda", entry: "function" },
  { name: "Workflow by session", platform: "vercel", entry: "session", compile },
  { name: "Workflow by turn", platform: "vercel", entry: "turn", compile },
].map(durable);
