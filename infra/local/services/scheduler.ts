import { json } from "node:stream/consumers";
import type { CreateScheduleInput } from "@aws-sdk/client-scheduler";
import { isWholeUpTo } from "../../memory/queue.ts";
import { checkLambdaInput, checkName, ScheduleRefusal } from "../../memory/scheduler.ts";
import { type Listener, sendJson } from "../loopback.ts";
import type { ScheduleStore } from "./schedule-store.ts";

type Request = Omit<CreateScheduleInput, "StartDate"> & { StartDate?: number };

const STATUS = { ValidationException: 400, ResourceNotFoundException: 404, ConflictException: 409 };

/** The Scheduler calls that Wakeloop makes. Nothing is acknowledged before it is on disk. */
export function schedulerListener(store: ScheduleStore): Listener {
  return async (request, response) => {
    const name = decodeURIComponent(/^\/schedules\/([^/?]*)/.exec(request.url ?? "")?.[1] ?? "");
    try {
      const known = store.schedules.get(checkName(name));
      if (request.method === "POST") create(store, name, (await json(request)) as Request);
      else if (known === undefined)
        throw new ScheduleRefusal("ResourceNotFoundException", `There is no schedule ${name}.`);
      else if (request.method === "DELETE") store.schedules.delete(name);
      else if (request.method === "GET") {
        const { expression, timezone, startAtMs = 0 } = known;
        return sendJson(response, 200, {
          Name: name,
          ScheduleExpression: expression,
          ScheduleExpressionTimezone: timezone,
          StartDate: startAtMs / 1000,
        });
      } else throw new ScheduleRefusal("ValidationException", `The local Scheduler has no ${request.method}.`);
      await store.save(name);
      sendJson(response, 200, { ScheduleArn: `arn:aws:scheduler:us-east-1:000000000000:schedule/local/${name}` });
    } catch (error) {
      if (!(error instanceof ScheduleRefusal)) throw error;
      // The caller takes "it exists" or "it is gone" for success, and an earlier try may have got only as far as memory.
      if (error.name !== "ValidationException" && request.method !== "GET") await store.save(name);
      response.setHeader("x-amzn-errortype", error.name);
      sendJson(response, STATUS[error.name], { Message: error.message });
    }
  };
}

function create(store: ScheduleStore, name: string, request: Request): void {
  const { ScheduleExpression: expression = "", ScheduleExpressionTimezone: timezone, StartDate, Target } = request;
  const { MaximumRetryAttempts = 0, MaximumEventAgeInSeconds = 60 } = Target?.RetryPolicy ?? {};
  const deadLetterArn = Target?.DeadLetterConfig?.Arn;
  const validity = {
    ClientToken: /^[\w-]{1,64}$/.test(request.ClientToken ?? ""),
    "FlexibleTimeWindow.Mode": request.FlexibleTimeWindow?.Mode === "OFF",
    ActionAfterCompletion: ["NONE", "DELETE"].includes(request.ActionAfterCompletion ?? "NONE"),
    "Target.Arn": /^.{1,1600}$/.test(Target?.Arn ?? ""),
    "Target.RoleArn": /^arn:aws[a-z-]*:iam::\d{12}:role\/[\w+=,.@/-]+$/.test(Target?.RoleArn ?? ""),
    "Target.DeadLetterConfig.Arn":
      deadLetterArn === undefined || /^arn:aws[a-z-]*:sqs:[a-z\d-]+:\d{12}:[\w-]+$/.test(deadLetterArn),
    "Target.RetryPolicy": isWholeUpTo(MaximumRetryAttempts, 185) && isWholeUpTo(MaximumEventAgeInSeconds - 60, 86_340),
  };
  const [invalid] = Object.entries(validity).find(([, isValid]) => !isValid) ?? [];
  if (invalid !== undefined) throw new ScheduleRefusal("ValidationException", `${invalid} is missing or invalid.`);
  checkName(request.GroupName ?? "default");
  const input = Target?.Input ?? "{}";
  // Either refusal may come first on AWS, and a name that is taken is the one that callers must cope with.
  if (!store.schedules.has(name)) checkLambdaInput(input);
  store.create({ name, expression, timezone, startAtMs: StartDate && Math.round(StartDate * 1000), input }, Date.now());
}
