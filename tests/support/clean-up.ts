// The quick tier's files share their processes, so each must leave its own as it found it.
import { afterAll, vi } from "vitest";

const [env, cwd] = [{ ...process.env }, process.cwd()];

afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllGlobals().unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
});
