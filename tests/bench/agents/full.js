import { defineAgent } from "wakeloop";
import { memory, webFetch } from "wakeloop/tools";
import { options } from "./options.js";

export default defineAgent({
  ...options,
  embeddingModel: { id: "bench-embeddings", dimensions: 256 },
  tools: [...options.tools, webFetch(), memory()],
});
