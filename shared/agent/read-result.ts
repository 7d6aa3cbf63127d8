import type { ToolSpec } from "./define-tool.ts";

/** Offered only in prompts that point to it, so an agent with small results never pays for it. */
export const READ_RESULT: ToolSpec = {
  name: "read_result",
  description: "Read the stored output of an earlier call. With only an id, it gives the first page.",
  parameters: {
    type: "object",
    properties: {
      id: { type: "string", minLength: 1, maxLength: 64, description: "The id that the earlier result names." },
      offset: { type: "integer", minimum: 0, description: "Where to start the page or the search." },
      search: { type: "string", maxLength: 200, description: "List the places that hold this text." },
      chunk: { type: "string", description: "Reopen the chunk whose summary holds this text." },
      all: { type: "boolean", description: "Read all of it in batches, taking notes." },
    },
    required: ["id"],
  },
};

export function pointerTo(callId: string): string {
  return `[The whole output is stored. Use ${READ_RESULT.name} with id "${callId}".]`;
}

/** It goes by the id alone, which is all that a summary may have kept. */
export function hasPointer(text: string): boolean {
  return /call_[0-9a-f]{24}/.test(text);
}
