import { accountsKeyOf } from "../../base/hidden.ts";
import { badOption } from "../../base/options.ts";
import { atBuildTime, defineTool, type Tool } from "../../index.ts";
import { checkMcpOptions, type McpOptions, secretsIn } from "./options.ts";
import type { Pool } from "./pool.ts";

/** The tools of an MCP server, as it lists them when the agent is built: `tools: [await mcp({ name, url })]`. */
export async function mcp(options: McpOptions): Promise<Tool<Record<string, unknown>>[]> {
  checkMcpOptions(options);
  const { name, only, except, approval = "after-untrusted", trustHints, shared, timeoutSeconds, runOn } = options;
  const { deferred, when, guard = {} } = options;
  const key = [`mcp ${name}`, only && `only ${only}`, except && `except ${except}`].filter(Boolean).join(", ");
  const listed = await atBuildTime(key, async () => (await import("./list.ts")).listTools(options), []);
  const names = listed.map(({ remoteName }) => remoteName);
  // A command that runs no tool lists none.
  const unknown = names.length > 0 ? Object.keys(guard).find((tool) => !names.includes(tool)) : undefined;
  if (unknown !== undefined)
    throw badOption(`mcp "${name}"`, `"guard" names "${unknown}", which is none of its tools: ${names.join(", ")}.`);
  const policy = approval === "never" ? undefined : approval;
  let pool: Pool | undefined;
  return listed.map(({ remoteName, isRepeatable, headerSchema, ...definition }) =>
    defineTool({
      ...definition,
      secrets: secretsIn(options),
      deferred,
      when: when && ((turn) => when(turn, remoteName)),
      untrusted: true,
      idempotent: trustHints === true && isRepeatable,
      approval: typeof policy === "function" ? (input) => policy(input, remoteName) : policy,
      guard: Object.hasOwn(guard, remoteName) ? guard[remoteName] : undefined,
      timeoutSeconds,
      runOn,
      localOnly: "command" in options ? `starts the MCP server "${name}" as a process` : undefined,
      async *run(input, ctx) {
        const { Pool } = await import("./pool.ts");
        pool ??= new Pool(options);
        return yield* pool.call(shared ? "" : accountsKeyOf(ctx), { remoteName, headerSchema }, input, ctx);
      },
    }),
  );
}
