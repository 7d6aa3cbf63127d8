import { json } from "node:stream/consumers";
import type { CreateScheduleInput } from "@aws-sdk/client-scheduler";
import { ScheduleRefusal } from "../../memory/scheduler.ts";
import { type Listener, sendJson } from "../loopback.ts";
import type { ScheduleStore } from "./schedule-store.ts";

type Request = Omit<CreateScheduleInput, "StartDate"> & { StartDate?: number };

const STATUS = { ValidationException: 400, ResourceNotFoundException: 404, ConflictException: 409 };

/** The Scheduler calls that Wakeloop makes. Nothing is acknowledged before it is on disk. */
export function schedulerListener(store: ScheduleStore): Listener {
  return async (request, response) => {
    const name = decodeURIComponent(/^\/schedules\/([^/?]*)/.exec(request.url ?? "")?.[1] ?? "");
    try {
      const known = store.schedules.get(name);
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
      if (error.type !== "ValidationException" && request.method !== "GET") await store.save(name);
      response.setHeader("x-amzn-errortype", error.type);
      sendJson(response, STATUS[error.type], { Message: error.message });
    }
  };
}

function create(store: ScheduleStore, name: string, request: Request): void {
  const { ScheduleExpression: expression = "", ScheduleExpressionTimezone: timezone, StartDate, Target } = request;
  if (!request.FlexibleTimeWindow?.Mode || !Target?.Arn || !Target.RoleArn) {
    throw new ScheduleRefusal(
      "ValidationException",
      "FlexibleTimeWindow and a Target with Arn and RoleArn are required.",
    );
  }
  store.create(
    { name, expression, timezone, startAtMs: StartDate && Math.round(StartDate * 1000), input: Target.Input ?? "{}" },
    Date.now(),
  );
}
