import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import { checkFits, type StageSecret, type Vault } from "../../infra/account/vault.ts";
import { addToEnvFile } from "../../infra/project/env-file.ts";
import type { Project } from "../../infra/project/load-agent.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { tell } from "../terminal.ts";
import { commandFor, type Target } from "./target.ts";

/** Those that a stage lacks and that can be supplied. It throws if one is needed and cannot. */
export async function lackingSecrets(vault: Vault, project: Project, target: Target): Promise<StageSecret[]> {
  const { secrets } = await vault.read(process.env);
  const token = project.agent.channels.find(({ name }) => name === "http")?.secrets.receiver.token?.secretName;
  const canSupply = ({ name, stored, local }: StageSecret): boolean =>
    (stored ?? local) !== undefined || name === token;
  const missing = secrets.filter((secret) => !secret.isOptional && !canSupply(secret)).map(({ name }) => name);
  if (missing.length > 0) {
    throw new WakeloopError(
      "E_SECRET_MISSING",
      `The stage "${target.stage}" lacks ${missing.join(" and ")}. Add to .env, or run "${commandFor(target, `secrets set ${missing[0]}`)}". Nothing was deployed.`,
    );
  }
  for (const { name, stored, local } of secrets) {
    if (stored === undefined && local !== undefined) checkFits(name, local);
    if (stored !== undefined && local !== undefined && stored !== local)
      tell(
        `${name} stays as it is on AWS, and differs here. "${commandFor(target, `secrets push ${name}`)}" would replace it.`,
      );
  }
  return secrets.filter((secret) => !secret.isComplete && canSupply(secret));
}

/** A value on AWS wins over this machine's. Only the `http` channel's token has neither, and is made up. */
export async function supplySecrets(vault: Vault, { file }: Project, lacking: readonly StageSecret[]): Promise<void> {
  for (const secret of lacking) {
    const value = secret.stored ?? secret.local ?? randomBytes(24).toString("hex");
    if ((secret.stored ?? secret.local) === undefined) {
      const envFile = join(dirname(file), ".env");
      addToEnvFile(envFile, new Map([[secret.name, value]]));
      tell(`Made up ${secret.name}, and saved it in ${envFile}. Keep that file out of git.`);
    }
    await vault.store(secret, value);
  }
}
