import type { SecretKind } from "../../shared/ports.ts";
import type { BlobKind, ItemKind } from "../../shared/storage/keys.ts";
import type { FunctionName, QueueName } from "../settings.ts";

export interface Access {
  items: Partial<Record<"GetItem" | "PutItem" | "Query", ItemKind[]>>;
  blobs: Record<"GetObject" | "PutObject", BlobKind[]>;
  sendsTo: QueueName[];
  secrets: SecretKind[];
}

/** All that each function's role allows, by the kind with which every key begins. */
export const ACCESS: Record<FunctionName, Access> = {
  webhook: {
    items: { GetItem: ["directory", "live"], Query: ["log"] },
    blobs: { GetObject: ["log"], PutObject: ["message"] },
    sendsTo: ["inbox"],
    secrets: ["channel"],
  },
  step: {
    items: { GetItem: ["directory", "claim"], PutItem: ["log", "directory", "sender", "claim"], Query: ["log"] },
    blobs: { GetObject: ["log", "message", "output", "claim"], PutObject: ["log", "message"] },
    sendsTo: ["inbox", "work"],
    secrets: ["model", "channel"],
  },
  tool: {
    items: { GetItem: ["claim"], PutItem: ["claim", "live"] },
    blobs: { GetObject: ["message", "claim"], PutObject: ["message", "claim", "output"] },
    sendsTo: ["inbox"],
    secrets: ["tool"],
  },
};
