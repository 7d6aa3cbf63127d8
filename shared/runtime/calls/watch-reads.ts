import type { Tool } from "../../agent/define-tool.ts";
import type { Values } from "../../agent/tool-context.ts";
import type { Pair } from "../../agent/values.ts";
import { READS_OUTSIDE, STORE_ONLY_RANKS } from "../../base/hidden.ts";
import type { Outcome } from "../../engine/outcome.ts";
import type { CallContext } from "../../engine/record.ts";
import type { Custody } from "../../storage/custody.ts";

/** Notes what a call reads through its context, since a value could come back out of any of it as a trusted result. */
export interface Watch {
  custody: Custody | undefined;
  onFileUse(): void;
  /** For what the session holds, which is as exposed as the session is. */
  onSessionRead(): void;
  /** `held` are the values that were there before the call. */
  over(values: Values, held: readonly Pair[]): Values;
  doubts(): Pick<Outcome, "untrusted" | "isDoubtful">;
}

export function watchOver(tool: Tool, { custody: given }: CallContext): Watch {
  let [isUntrusted, isDoubtful] = [tool.untrusted === true, tool[READS_OUTSIDE] === true];
  const doubt = (): void => {
    isDoubtful = true;
  };
  const onSessionRead = (): void => void (given?.isExposed && doubt());
  const custody = given && { isClean: () => given.isClean && !isUntrusted && !isDoubtful, doubt };
  return {
    custody: tool[STORE_ONLY_RANKS] ? undefined : custody,
    onFileUse() {
      isUntrusted = true;
    },
    onSessionRead,
    over: (values, held) => ({
      ...values,
      get(key) {
        if (held.some((pair) => pair.key === key)) onSessionRead();
        return values.get(key);
      },
    }),
    doubts: () => ({ untrusted: isUntrusted || undefined, isDoubtful: (given && isDoubtful) || undefined }),
  };
}
