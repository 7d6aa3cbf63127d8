import type { SecretKind } from "../../shared/base/ports.ts";
import type { BlobKind, ItemKind } from "../../shared/storage/keys.ts";
import type { FunctionName, HttpSettings, QueueName } from "../settings.ts";

export interface Access {
  items: Partial<Record<"GetItem" | "BatchGetItem" | "PutItem" | "UpdateItem" | "DeleteItem" | "Query", ItemKind[]>>;
  blobs: Partial<Record<"GetObject" | "PutObject" | "DeleteObject", (BlobKind | "*")[]>>;
  schedules: ("CreateSchedule" | "DeleteSchedule")[];
  sendsTo: QueueName[];
  secrets: SecretKind[];
}

/** What each function's role allows in every agent, by the kind with which every key begins. */
export const ACCESS: Record<FunctionName, Access> = {
  webhook: {
    items: { GetItem: ["directory", "checkpoint", "live"], PutItem: ["stop"], UpdateItem: ["stop"], Query: ["log"] },
    blobs: { GetObject: ["log", "checkpoint", "bytes"], PutObject: ["message", "image", "upload"] },
    schedules: [],
    sendsTo: ["inbox", "work"],
    secrets: ["webhook"],
  },
  step: {
    items: {
      GetItem: [
        "directory",
        "sender",
        "active",
        "checkpoint",
        "claim",
        "live",
        "stranger",
        "runs",
        "reminder",
        "people",
      ],
      PutItem: [
        "log",
        "checkpoint",
        "directory",
        "sender",
        "active",
        "claim",
        "held",
        "live",
        "stop",
        "stranger",
        "runs",
        "people",
      ],
      BatchGetItem: ["control", "spend", "stop"],
      UpdateItem: ["spend", "stop"],
      DeleteItem: ["log", "checkpoint", "sender", "active", "claim", "live", "stop", "cache"],
      Query: ["log", "active", "claim", "live", "stop", "cache"],
    },
    blobs: {
      GetObject: ["log", "checkpoint", "message", "output", "claim", "image", "bytes", "upload"],
      PutObject: ["log", "checkpoint", "message", "output", "claim", "bytes"],
      DeleteObject: ["*"],
    },
    schedules: ["CreateSchedule"],
    sendsTo: ["inbox", "work"],
    secrets: ["model", "channel"],
  },
  tool: {
    items: {
      GetItem: ["directory", "claim", "store", "cache", "reminder", "runs", "people"],
      PutItem: ["claim", "live", "store", "cache", "reminder", "runs", "people"],
      UpdateItem: ["spend", "reminder"],
      DeleteItem: ["store", "cache", "reminder"],
      Query: ["store", "reminder"],
    },
    blobs: {
      GetObject: ["message", "claim", "output", "cache", "image", "file", "bytes"],
      PutObject: ["message", "claim", "output", "cache", "bytes"],
    },
    schedules: ["CreateSchedule", "DeleteSchedule"],
    sendsTo: ["inbox", "work"],
    secrets: ["tool"],
  },
  heartbeat: {
    items: {
      GetItem: ["directory", "reminder", "runs", "people"],
      PutItem: ["runs", "people"],
      DeleteItem: ["reminder", "active"],
      Query: ["active"],
    },
    blobs: { PutObject: ["message"] },
    schedules: ["DeleteSchedule"],
    sendsTo: ["inbox", "work"],
    secrets: ["tool"],
  },
};

/** What `webhook` may besides, for the `http` channel: keep a client's place, and list the sessions of whoever can ask. */
export function httpItems({ hasToken, hasJwt }: HttpSettings): Access["items"] {
  const { PutItem = [], Query = [] } = ACCESS.webhook.items;
  const lists: (ItemKind | false)[] = [hasToken && "directory", hasToken && "active", hasJwt && "sender"];
  return { PutItem: [...PutItem, "live"], Query: [...Query, ...lists.filter((kind) => kind !== false)] };
}

/** A worker fires no schedule, and runs neither `read_result` nor the opening of files. Its secrets are on its own machine. */
export const WORKER_ACCESS: Access = {
  ...ACCESS.tool,
  items: { ...ACCESS.tool.items, PutItem: ["claim", "live", "store", "cache", "reminder", "people"] },
  blobs: { ...ACCESS.tool.blobs, GetObject: ["message", "claim", "cache", "image", "bytes"] },
  secrets: [],
};
