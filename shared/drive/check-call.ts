import { isRecord } from "../agent/options.ts";
import { messageOf } from "../errors.ts";
import type { Invocation } from "../session/record.ts";
import { abridge } from "../text/cut.ts";
import type { Tool } from "./define-tool.ts";

const PROBLEM_TOKENS_MAX = 300;

/** The tool and its input, or what to tell the model. The worker checks again, since a deploy may come between. */
export async function checkCall(
  tools: readonly Tool[],
  call: Invocation,
): Promise<{ tool: Tool; input: unknown } | { problem: string }> {
  const tool = tools.find(({ name }) => name === call.tool);
  if (tool === undefined) {
    const known = tools.length === 0 ? "You have no tools" : `Use one of: ${tools.map(({ name }) => name).join(", ")}`;
    return { problem: `There is no tool named "${abridge(call.tool, 30)}". ${known}.` };
  }
  const invalid = (problem: string): { problem: string } => ({
    problem: `Invalid arguments for ${tool.name}: ${abridge(problem, PROBLEM_TOKENS_MAX)}. Nothing ran. Correct them and call again.`,
  });
  try {
    const value: unknown = JSON.parse(call.arguments.trim() || "{}") ?? {};
    if (!isRecord(value)) return invalid("they must be a JSON object");
    const checked = await tool.parameters.check(value);
    return "problem" in checked ? invalid(checked.problem.replace(/\.$/, "")) : { tool, input: checked.value };
  } catch (error) {
    return invalid(error instanceof SyntaxError ? `they are not valid JSON (${error.message})` : messageOf(error));
  }
}
