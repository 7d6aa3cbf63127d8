import * as z from "zod/mini";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { badRequest } from "../../shared/runtime/http/refusal.ts";

/** The agent that a console shows. */
export interface Subject {
  agent: Agent;
  ports: Ports;
  env: Environment;
  /** Undefined on this machine. */
  stage?: string;
  /** The data folder, on this machine. */
  data?: string;
  /** False if nothing takes messages from its queues. */
  isRunning: boolean;
  isDemo?: boolean;
  /** The agent as a test would load it: with its MCP tools, and not fitted to the demo model. */
  asWritten?(): Promise<Agent>;
}

export interface Operation<Input, Output> {
  handle(subject: Subject, input: Input): Promise<Output>;
  run(subject: Subject, body: unknown): Promise<Output>;
}

export function operation<Shape extends z.core.$ZodShape, Output>(
  shape: Shape,
  handle: Operation<z.infer<z.ZodMiniObject<Shape>>, Output>["handle"],
): Operation<z.infer<z.ZodMiniObject<Shape>>, Output> {
  const schema = z.object(shape);
  return {
    handle,
    async run(subject, body) {
      const parsed = schema.safeParse(body);
      if (parsed.success) return handle(subject, parsed.data);
      const field = parsed.error.issues[0]?.path[0];
      throw badRequest(
        `${field ? `"${String(field)}"` : "The body"} is missing or not valid. Check the page's address.`,
      );
    },
  };
}
