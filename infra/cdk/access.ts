import type { SecretKind } from "../../shared/ports.ts";
import type { BlobKind, ItemKind } from "../../shared/storage/keys.ts";
import type { FunctionName, QueueName } from "../settings.ts";

export interface Access {
  items: Partial<Record<"GetItem" | "PutItem" | "UpdateItem" | "DeleteItem" | "Query", ItemKind[]>>;
  blobs: Record<"GetObject" | "PutObject", BlobKind[]>;
  sendsTo: QueueName[];
  secrets: SecretKind[];
}

/** All that each function's role allows, by the kind with which every key begins. */
export const ACCESS: Record<FunctionName, Access> = {
  webhook: {
    items: { GetItem: ["directory", "checkpoint", "live"], Query: ["log"] },
    blobs: { GetObject: ["log", "checkpoint"], PutObject: ["message", "image"] },
    sendsTo: ["inbox"],
    secrets: ["webhook"],
  },
  step: {
    items: {
      GetItem: ["directory", "checkpoint", "claim", "control", "spend", "live", "stranger"],
      PutItem: ["log", "checkpoint", "directory", "sender", "claim", "held", "live", "stranger"],
      UpdateItem: ["spend"],
      Query: ["log"],
    },
    blobs: {
      GetObject: ["log", "checkpoint", "message", "output", "claim", "image"],
      PutObject: ["log", "checkpoint", "message", "output", "claim", "image", "file"],
    },
    sendsTo: ["inbox", "work"],
    secrets: ["model", "channel"],
  },
  tool: {
    items: {
      GetItem: ["claim", "store", "cache"],
      PutItem: ["claim", "live", "store", "cache"],
      DeleteItem: ["store", "cache"],
      Query: ["store"],
    },
    blobs: {
      GetObject: ["message", "claim", "output", "cache", "file"],
      PutObject: ["message", "claim", "output", "cache"],
    },
    sendsTo: ["inbox", "work"],
    secrets: ["tool"],
  },
};
