import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

const OWN =
  /^(OPENAI_|ANTHROPIC_|TELEGRAM_|WAKELOOP_|AWS_|VITEST|NODE_ENV$|npm_(package|lifecycle|config_local_prefix))/i;

/** Starts a command as typed into the shell of someone who has no key. `screen` is both of its outputs. */
export function start(cwd, command, more = {}) {
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OWN.test(name))),
    AWS_EC2_METADATA_DISABLED: "true",
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
    // npx must not fetch a command that the install failed to provide.
    npm_config_yes: "false",
    NO_COLOR: "1",
    ...more,
  };
  // In a group of its own, so that a signal reaches what the shell has started, as Ctrl-C does.
  const child = spawn(command, { cwd, env, shell: true, detached: true });
  const run = { child, stdout: "", screen: "", isOver: false };
  child.stdout.setEncoding("utf8").on("data", (text) => {
    run.stdout += text;
  });
  for (const stream of [child.stdout, child.stderr.setEncoding("utf8")]) {
    stream.on("data", (text) => {
      run.screen += text;
    });
  }
  run.ended = once(child, "close").then(([code]) => Object.assign(run, { code, isOver: true }));
  run.interrupt = (signal = "SIGINT") => {
    if (!run.isOver) process.kill(-child.pid, signal);
    return run.ended;
  };
  onTestFinished(() => run.interrupt("SIGKILL"));
  return run;
}

/** The standard output of a command that must succeed. */
export async function typed(cwd, command) {
  const run = start(cwd, command);
  run.child.stdin.end();
  const { code, stdout, screen } = await run.ended;
  if (code !== 0) throw new Error(`In ${cwd}, ${command} exited with ${code}:\n${screen}`);
  return stdout;
}
