declare module "dynalite" {
  import type { Server } from "node:http";

  export default function dynalite(options: { path?: string; createTableMs?: number }): Server;
}

declare module "dynalite/db/index.js" {
  import type { ClassicLevel } from "classic-level";

  const stores: { create(options: unknown): { db: ClassicLevel<string, string> } };
  export default stores;
}
