import { dataIn, deleteData, noteKept } from "../infra/account/data.ts";
import { notDeployed, readResources } from "../infra/account/deployed.ts";
import { findOperator, type Operator } from "../infra/account/operator.ts";
import { Parameters } from "../infra/account/parameters.ts";
import { identify } from "../infra/account/readiness.ts";
import { hasOwnStack } from "../infra/account/stack.ts";
import { cdk, inScratchFolder } from "../infra/account/toolkit.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { parameterPath, type Stage, stackName } from "../infra/stage.ts";
import { confirm } from "./consent.ts";
import { commandFor, type Target } from "./deploy/target.ts";
import { answer, tell } from "./terminal.ts";

export interface DestroyOptions extends Target {
  deleteData?: boolean;
  yes?: boolean;
}

export async function destroy(options: DestroyOptions): Promise<void> {
  const { agent } = await loadProject(options.agent, { runsTools: false });
  const stage = { agent: agent.name, stage: options.stage };
  const operator = await findOperator();
  const hasStack = await hasOwnStack(operator, stage);
  const [inUse, keptEarlier] = [await readResources(operator, stage), await readResources(operator, stage, "kept")];
  const data = dataIn(inUse ?? keptEarlier);
  const hasLeftovers = async (): Promise<boolean> =>
    options.deleteData === true && (await new Parameters(operator).under(parameterPath(stage))).size > 0;
  if (!hasStack && !(await hasLeftovers())) throw notDeployed(operator, stage);

  const where = `${stackName(stage)} in the account ${(await identify(operator)).account}, ${operator.region}`;
  await confirm(
    options.deleteData
      ? `Delete ${where}, with every session, memory and secret? That cannot be undone.`
      : `Delete ${where}? Its data stays, but turns that are under way are cut off.`,
    options.yes,
  );
  const older = dataIn(keptEarlier);
  if (older.table !== undefined && older.table !== data.table)
    tell(`The table ${older.table} and the bucket ${older.bucket}, of an older stack, are left for you to delete.`);
  if (inUse !== undefined && !inUse.holdsNote) await noteKept(operator, stage, data);
  if (hasStack) await deleteStack(operator, stage);
  if (options.deleteData) await deleteData(operator, stage, data);

  const kept = [data.table && `the table ${data.table}`, data.bucket && `the bucket ${data.bucket}`, "its secrets"];
  answer(
    options.deleteData
      ? `${stackName(stage)} is deleted, with its data and secrets.`
      : `${stackName(stage)} is deleted. Kept: ${kept.filter(Boolean).join(", ")}.\n` +
          `"${commandFor(options, "deploy")}" takes them up again, and "${commandFor(options, "destroy --delete-data")}" deletes them.`,
  );
}

async function deleteStack(operator: Operator, stage: Stage): Promise<void> {
  const { writeEmptyAssembly } = await import("./deploy/assembly.ts");
  await inScratchFolder((folder) => {
    writeEmptyAssembly(stage, folder);
    return cdk(operator, folder, ["destroy", "--app", ".", "--force"]);
  });
}
