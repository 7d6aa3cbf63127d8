import type { Environment } from "../agent/model-settings.ts";
import { lazy } from "../base/async.ts";
import type { Table } from "../base/ports.ts";

/** For `webhook`, which acknowledges a message without it. */
export function lazyTable(env: Environment): Table {
  const table = lazy(async () => (await import("./table.ts")).dynamoTable(env));
  return {
    get: async (...args) => (await table()).get(...args),
    put: async (...args) => (await table()).put(...args),
    delete: async (...args) => (await table()).delete(...args),
    add: async (...args) => (await table()).add(...args),
    total: async (...args) => (await table()).total(...args),
    async *query(...args) {
      yield* (await table()).query(...args);
    },
  };
}
