// The multi-turn pattern of Workflow's "Chat Session Modeling": one run holds the session, and waits on a hook.
import { WorkflowAgent } from "@ai-sdk/workflow";
import { createHook, getWritable } from "workflow";
import * as z from "zod";
import { lookUp } from "../../agents/task.js";

/**
 * A model that reaches its step by name, as one of Vercel's AI Gateway does. The OpenAI provider's own model loses its
 * URL on the way there.
 */
export class NamedModel {
  specificationVersion = "v4";
  provider = "openai.chat";

  constructor(modelId) {
    this.modelId = modelId;
  }

  static [Symbol.for("workflow-serialize")]({ modelId }) {
    return { modelId };
  }

  static [Symbol.for("workflow-deserialize")]({ modelId }) {
    return globalThis.AI_SDK_DEFAULT_PROVIDER.chat(modelId);
  }
}

async function lookup(input) {
  "use step";
  return lookUp(input);
}

async function reply(answer) {
  "use step";
  const writer = getWritable().getWriter();
  await writer.write(answer);
  writer.releaseLock();
}

export async function chat(session, text, { model, instructions, description }) {
  "use workflow";
  const hook = createHook({ token: session });
  const tools = { lookup: { description, inputSchema: z.object({ entry: z.number() }), execute: lookup } };
  const agent = new WorkflowAgent({
    model: new NamedModel(model),
    instructions,
    tools,
    telemetry: { isEnabled: false },
  });
  const messages = [];
  for (let content = text; ; content = await hook) {
    messages.push({ role: "user", content });
    const { text: answer, responseMessages } = await agent.generate({ messages });
    messages.push(...responseMessages);
    await reply(answer);
  }
}
