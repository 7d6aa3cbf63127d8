// Stands in for Lambda's Node runtime: loads the handler once, and runs each event that the parent sends.
import module from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [file, name] = process.env._HANDLER.split(".");
const handler = (await import(pathToFileURL(join(process.env.LAMBDA_TASK_ROOT, `${file}.mjs`)).href))[name];

// Node would write its compile cache on exit, and these processes are killed.
module.flushCompileCache?.();

process.on("disconnect", () => process.exit());
process.on("message", async ({ event, deadlineMs }) => {
  try {
    process.send({ result: await handler(event, { getRemainingTimeInMillis: () => deadlineMs - Date.now() }) });
  } catch (error) {
    console.error(error);
    process.send({ error: String(error) });
  }
});
process.send({ version: process.version });
