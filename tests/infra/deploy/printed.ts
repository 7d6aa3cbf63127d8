import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { NODE } from "../../system/bundles/lambda.ts";

const VARIABLES = ["TABLE", "BUCKET", "SECRETS_PATH", "INBOX_URL", "WORK_URL", "INBOX_DEAD_URL", "WORK_DEAD_URL"];
const env = {
  ...Object.fromEntries(VARIABLES.map((name) => [`WAKELOOP_${name}`, "unused"])),
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_REGION: "us-east-1",
  AWS_ACCESS_KEY_ID: "unused",
  AWS_SECRET_ACCESS_KEY: "unused",
};

/** Starts the bundle in `cwd`, and gives the value of an expression there, or the message that it throws. */
export async function printedBy(cwd, expression) {
  const script = `import("./index.mjs").then(async () => {
    console.log(JSON.stringify(await (async () => ${expression})().catch((error) => error.message)));
    process.exit();
  })`;
  return JSON.parse((await promisify(execFile)(NODE, ["--eval", script], { cwd, env })).stdout);
}
