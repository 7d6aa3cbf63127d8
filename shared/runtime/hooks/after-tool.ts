import type { HookInputs } from "../../agent/hooks.ts";
import { type ToolReturn, toolReturn } from "../../agent/tool-return.ts";
import { parksOf } from "../../base/hidden.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { binariesIn, render } from "../../base/text/render.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { renderDecoded } from "../calls/sources.ts";
import type { Yielded } from "../calls/yielded.ts";
import { type HookScope, runHook } from "./run-hook.ts";

/** Puts all that a call gives through `afterTool`, before any of it is stored. */
export class AfterTool {
  /** What the hook has done so far, if anything. */
  verdict: Outcome["hooked"];
  readonly #scope: HookScope;
  readonly #call: Pick<HookInputs["afterTool"], "name" | "input">;

  constructor(scope: HookScope, name: string, input: unknown) {
    this.#scope = scope;
    this.#call = { name, input: input as Record<string, unknown> };
  }

  /** If the hook fails, the tool is ended, and the call fails with what had passed by then. */
  async *screen(values: Yielded): Yielded {
    try {
      for await (const { part, returned } of values) yield { part: part && (await this.#part(part)), returned };
    } catch (error) {
      if (this.verdict === "failed") throw error;
      throw new Error(render(await this.#pass(render(error), "error")));
    }
  }

  /** For what ends a wait. JSON is shown as its value, and stays as it was written unless the hook changes it. */
  async result(text: string): Promise<string> {
    const passed = await this.#pass(parseOrUndefined(text) ?? text, "result");
    return this.verdict === undefined ? text : render(passed);
  }

  async #part(part: ToolReturn): Promise<ToolReturn> {
    const { origin, summary, ...options } = part;
    const { category } = options;
    if (parksOf(origin)) return part;
    const shown = async (): Promise<unknown> => (binariesIn(origin).length > 0 ? renderDecoded(origin) : origin);
    const kind = category === "progress" ? category : "result";
    const value = category === "image" || category === "file" ? origin : await this.#pass(await shown(), kind);
    return toolReturn(value, { ...options, summary: summary && render(await this.#pass(summary, "summary")) });
  }

  async #pass(value: unknown, kind: HookInputs["afterTool"]["kind"]): Promise<unknown> {
    const before = render(value);
    const verdict = await runHook(this.#scope, "afterTool", { ...this.#call, value, kind }).catch(() => undefined);
    if (verdict === undefined) {
      this.verdict = "failed";
      throw new Error(`${this.#call.name} ran, but its output could not be checked, so it is withheld from here on.`);
    }
    const passed = "value" in verdict ? verdict.value : value;
    if (render(passed) !== before) this.verdict = "changed";
    return passed;
  }
}
