import { buffer } from "node:stream/consumers";
import { findOperator } from "../infra/account/operator.ts";
import { type StageSecret, Vault } from "../infra/account/vault.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { secretsOf } from "../infra/secrets.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { decodeText } from "../shared/base/text/decode.ts";
import { askOnce } from "./consent.ts";
import { commandFor, type Target } from "./deploy/target.ts";
import { toTable } from "./table.ts";
import { answer, tell } from "./terminal.ts";

export interface SecretsOptions extends Target {
  json?: boolean;
}

const TAKES_EFFECT = "A function that is running picks up a change within five minutes.";

export async function set(name: string, options: SecretsOptions): Promise<void> {
  const { agent, vault, secrets } = await open(options);
  const secret = named(name, secrets, agent);
  const value = process.stdin.isTTY
    ? await askOnce(`The value of ${name}:`, {
        isSecret: true,
        otherwise: `Run it again, or pipe the value in: ${commandFor(options, `secrets set ${name}`)} < FILE`,
      })
    : (await decodeText(await buffer(process.stdin))).trim();
  if (value === "") throw new WakeloopError("E_USAGE", `No value came for ${name}. Type it when asked, or pipe it in.`);
  await vault.store(secret, value);
  answer(`${name} is set for the stage "${options.stage}". ${TAKES_EFFECT}`);
}

export async function push(names: string[], options: SecretsOptions): Promise<void> {
  const { agent, vault, secrets } = await open(options);
  const chosen = names.length === 0 ? secrets : names.map((name) => named(name, secrets, agent));
  for (const secret of chosen) {
    const { name, local, stored, isComplete, isOptional } = secret;
    if (local === undefined) {
      const isNeeded = names.length > 0 || (stored === undefined && !isOptional);
      if (isNeeded) process.exitCode = 1;
      const mend = ` Add it to .env, or run "${commandFor(options, `secrets set ${name}`)}".`;
      tell(`${name} has no value here.${isNeeded ? mend : ""}`);
    } else if (isComplete && local === stored) {
      answer(`${name} is unchanged.`);
    } else {
      await vault.store(secret, local);
      answer(`${name} is ${stored === undefined ? "set" : "replaced"}.`);
    }
  }
  tell(chosen.length === 0 ? "The agent has no secret that belongs on AWS." : TAKES_EFFECT);
}

export async function list(options: SecretsOptions): Promise<void> {
  const { secrets, leftovers } = await open(options);
  const rows = secrets.map(({ name, kinds, isOptional, stored, isComplete, changedAt, local }) => ({
    name,
    kinds,
    status: isComplete ? "set" : stored !== undefined ? "incomplete" : isOptional ? "optional" : "missing",
    changed: changedAt?.toISOString() ?? null,
    local: local === undefined ? "none" : stored === undefined ? "set" : local === stored ? "same" : "differs",
  }));
  if (options.json) return answer(JSON.stringify({ secrets: rows, unused: leftovers }, null, 2));
  const cells = rows.map((row) => [
    row.name,
    row.kinds.join(", "),
    row.status,
    row.changed?.slice(0, 10) ?? "",
    row.local,
  ]);
  answer(
    rows.length === 0
      ? "The agent has no secret that belongs on AWS."
      : toTable(["SECRET", "READ AS", "ON AWS", "CHANGED", "HERE"], cells),
  );
  if (leftovers.length > 0) tell(`The agent no longer uses these parameters:\n  ${leftovers.join("\n  ")}`);
}

async function open(
  options: SecretsOptions,
): Promise<{ agent: Agent; vault: Vault } & Awaited<ReturnType<Vault["read"]>>> {
  const agent = await loadAgent(options.agent);
  const vault = new Vault(await findOperator(), agent, options.stage);
  return { agent, vault, ...(await vault.read(process.env)) };
}

/** With the tools that are listed as it loads, since they have secrets too. A server that is down must not keep a leaked key in use. */
async function loadAgent(file: string): Promise<Agent> {
  try {
    return (await loadProject(file)).agent;
  } catch (error) {
    const { agent } = await loadProject(file, { runsTools: false });
    tell(`Warning: some tools could not be listed, so their secrets count as unused. ${messageOf(error)}`);
    return agent;
  }
}

function named(name: string, secrets: readonly StageSecret[], agent: Agent): StageSecret {
  const found = secrets.find((secret) => secret.name === name);
  if (found !== undefined) return found;
  if (secretsOf(agent, process.env).some((secret) => secret.name === name))
    throw new WakeloopError("E_USAGE", `${name} is a worker's secret, and stays on its machine. Put it in .env there.`);
  // What was typed is not repeated, since it may be a value.
  const choices = secrets.map((secret) => secret.name).join(", ");
  throw new WakeloopError(
    "E_USAGE",
    `The agent has no secret of that name. ${choices ? `Give only a name, one of ${choices}` : 'Declare one with secret("NAME")'}.`,
  );
}
