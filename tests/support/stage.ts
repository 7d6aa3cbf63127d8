import { join } from "node:path";
import { onTestFinished } from "vitest";
import { readHostFile } from "../../infra/local/data-folder.ts";
import { serve } from "../../infra/local/loopback.ts";
import { ssmListener } from "../../infra/local/services/ssm.ts";

/** The environment in which the host that runs in `cwd` is the stage "prod", and its token the operator's. */
export async function asStage(cwd) {
  const { cloudEnv } = await readHostFile(join(cwd, ".wakeloop"));
  const named = (start) => Object.fromEntries(Object.entries(cloudEnv).filter(([name]) => name.startsWith(start)));
  const resources = JSON.stringify({ format: 1, env: named("WAKELOOP_") });
  const ssm = await serve(0, ssmListener(new Map([["/wakeloop/test/prod/resources", resources]])));
  onTestFinished(ssm.close);
  return { ...named("AWS_"), AWS_ENDPOINT_URL_SSM: ssm.url, HOME: cwd };
}
