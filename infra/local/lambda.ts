import { InvokeStore, InvokeStoreBase } from "@aws/lambda-invoke-store";
import type { Context } from "aws-lambda";
import { systemClock } from "../../shared/base/time/clock.ts";
import { withDeadline } from "../../shared/base/time/timers.ts";
import type { FunctionName, FunctionSettings } from "../settings.ts";

export type Invoke<Event, Result> = (event: Event, traceHeader?: string) => Promise<Result>;

const HOPS_MAX = 16;

/**
 * Calls a handler as Lambda does. It gives up on it at the timeout. Unless the function allows recursion, it also
 * guards against loops: one chain of messages may invoke it 16 times. The SDK carries the count in the trace header.
 */
export async function localFunction<Event, Result>(
  name: FunctionName,
  settings: FunctionSettings,
  handler: (event: Event, context: Pick<Context, "getRemainingTimeInMillis">) => Promise<Result>,
): Promise<Invoke<Event, Result>> {
  // The SDK forwards the header only where this is set.
  process.env.AWS_LAMBDA_FUNCTION_NAME ??= "wakeloop-local";
  const store = await InvokeStore.getInstanceAsync(true);

  return async (event, traceHeader) => {
    const lineage = new URLSearchParams(/Lineage=([^;]*)/.exec(traceHeader ?? "")?.[1]);
    const hops = Number(lineage.get(name)) + 1;
    if (hops > HOPS_MAX && !settings.allowsRecursion) {
      throw new Error(`RecursiveInvocationException: this is invocation ${hops} of ${name} in one chain.`);
    }
    lineage.set(name, String(hops));
    const deadlineMs = Date.now() + settings.timeoutSeconds * 1000;
    const context = { getRemainingTimeInMillis: () => deadlineMs - Date.now() };
    return withDeadline(systemClock, deadlineMs, (late) => {
      const trace = { [InvokeStoreBase.PROTECTED_KEYS.X_RAY_TRACE_ID]: `Lineage=${lineage}` };
      return new Promise<Result>((resolve, reject) => {
        late.addEventListener("abort", () =>
          reject(new Error(`${name} timed out after ${settings.timeoutSeconds} s.`)),
        );
        store.run(trace, () => handler(event, context)).then(resolve, reject);
      });
    });
  };
}
