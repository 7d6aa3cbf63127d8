import { randomBytes } from "node:crypto";
import { defineAgent, defineTool, toolReturn } from "wakeloop";

process.on("exit", () => console.error(`peak ${process.resourceUsage().maxRSS}`));

const flood = defineTool({
  name: "flood",
  description: "Yield text that deflating barely shrinks.",
  timeoutSeconds: 600,
  *run({ megabytes, chunkKb }) {
    for (let kb = 0; kb < megabytes * 1024; kb += chunkKb) {
      yield toolReturn(randomBytes(chunkKb * 768).toString("base64"), { category: "map", summary: `from ${kb} KB` });
    }
  },
});

export default defineAgent({ name: "bench", tools: [flood] });
