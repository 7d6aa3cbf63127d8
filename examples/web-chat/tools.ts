import { setTimeout as sleep } from "node:timers/promises";
import { defineTool, toolReturn } from "wakeloop";
import * as z from "zod";

// The services are made up, and the pause stands for a real check.
const SERVICES = ["checkout", "search", "mail"] as const;
const CHECK_MS = 1200;

export const checkServices = defineTool({
  name: "check_services",
  description: "Check the health of every service.",
  idempotent: true,
  async *run(_input, { store, signal }) {
    const lines: string[] = [];
    for (const service of SERVICES) {
      yield toolReturn(`checking ${service}`, { category: "progress" });
      await sleep(CHECK_MS, undefined, { signal });
      const isSlow = service === "search" && !(await store.get(`restarted/${service}`));
      lines.push(`${service} is ${isSlow ? "slow" : "healthy"}.`);
    }
    return lines.join("\n");
  },
});

export const restartService = defineTool({
  name: "restart_service",
  description: "Restart one service.",
  input: z.object({ service: z.enum(SERVICES) }),
  approval: "always",
  async run({ service }, { store, person }) {
    await store.put(`restarted/${service}`, true);
    return `${service} was restarted for ${person.name ?? person.id}.`;
  },
});

export const exportServices = defineTool({
  name: "export_services",
  description: "Send the person the list of services as a CSV file.",
  idempotent: true,
  run: () => toolReturn(["service", ...SERVICES, ""].join("\n"), { category: "file", name: "services.csv" }),
});
