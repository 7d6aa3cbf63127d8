// A bundler keeps all of a module that is imported lazily, so the lazy import is of this list and not of the SDK.
export { CreateScheduleCommand, DeleteScheduleCommand, SchedulerClient } from "@aws-sdk/client-scheduler";
