import { type Command, Option } from "commander";
import { checkStage } from "../../infra/stage.ts";
import type { DeployOptions } from "../deploy/index.ts";
import type { PlanOptions } from "../deploy/plan.ts";
import type { DestroyOptions } from "../destroy.ts";
import type { DoctorOptions } from "../doctor/index.ts";
import type { SecretsOptions } from "../secrets.ts";
import type { SynthOptions } from "../synth.ts";
import { agent, examples, maxConcurrency, stage } from "./options.ts";

/** The commands that take an agent to AWS. */
export function addAwsCommands(program: Command): void {
  program
    .command("deploy")
    .summary("deploy the agent to your AWS account")
    .description(
      "Check the agent, the account and the stage's sessions, store missing secrets, deploy the stack, register webhooks, and print the URL.",
    )
    .addOption(agent)
    .addOption(stage)
    .addOption(maxConcurrency)
    .option("--no-webhooks", "leave the chat platforms as they are")
    .option("-y, --yes", "agree to bootstrap and to store secrets, and ask nothing")
    .option("--allow-stranded", "go on even if the new code would strand a waiting session")
    .addHelpText("after", examples("deploy", "deploy --stage prod --yes"))
    .action(async (options: DeployOptions) => (await import("../deploy/index.ts")).deploy(options));

  program
    .command("diff")
    .summary("show what deploy would change")
    .description("Compare the deployed stack with the one that deploy would make. It changes nothing.")
    .addOption(agent)
    .addOption(stage)
    .addOption(maxConcurrency)
    .addHelpText("after", examples("diff --stage prod"))
    .action(async (options: PlanOptions) => (await import("../diff.ts")).diff(options));

  program
    .command("destroy")
    .summary("delete the agent's stack, and keep its data")
    .description(
      "Delete the stack. The table, the bucket and the secrets stay, and the next deploy takes them up again.",
    )
    .addOption(agent)
    .addOption(stage)
    .option("--delete-data", "delete those too, for good")
    .option("-y, --yes", "do not ask first")
    .addHelpText("after", examples("destroy", "destroy --stage trial --delete-data"))
    .action(async (options: DestroyOptions) => (await import("../destroy.ts")).destroy(options));

  addSecretsCommands(program.command("secrets").description("set or list a stage's secrets in Parameter Store"));

  program
    .command("doctor")
    .summary("check the set-up, and say how to mend it")
    .description(
      "Check Node, the agent, its secrets and models and, with AWS credentials, the account and the webhooks. Each model gets one short request. It exits with 1 if a check fails.",
    )
    .addOption(agent)
    .option("--stage <name>", "the deployment to check, which must then be there", checkStage)
    .option("--json", "print JSON")
    .addHelpText("after", examples("doctor", "doctor --stage prod"))
    .action(async (options: DoctorOptions) => (await import("../doctor/index.ts")).doctor(options));

  program
    .command("synth")
    .summary("write the agent's CloudFormation stack")
    .description("Write the agent's cloud assembly and print its template's path. It needs no AWS account.")
    .addOption(agent)
    .addOption(stage)
    .addOption(maxConcurrency)
    .addOption(new Option("--out <dir>", "the folder for the assembly").env("CDK_OUTDIR").default("cdk.out"))
    .addHelpText("after", examples("synth", "synth --agent bots/ops.ts --out build/ops"))
    .action(async (options: SynthOptions) => (await import("../synth.ts")).synth(options));
}

function addSecretsCommands(secrets: Command): void {
  secrets
    .command("set")
    .summary("store one secret")
    .description("Store one secret. Its value is asked for, unseen, or read from standard input.")
    .argument("<name>", "its name, as in secret(NAME)")
    .addOption(agent)
    .addOption(stage)
    .addHelpText("after", examples("secrets set OPENAI_API_KEY", "secrets set SLACK_TOKEN --stage prod < token.txt"))
    .action(async (name: string, options: SecretsOptions) => (await import("../secrets.ts")).set(name, options));

  secrets
    .command("push")
    .summary("store this machine's values")
    .description("Store the values that the environment or .env has for the agent's secrets, replacing those on AWS.")
    .argument("[names...]", "only these")
    .addOption(agent)
    .addOption(stage)
    .addHelpText("after", examples("secrets push", "secrets push TELEGRAM_TOKEN --stage prod"))
    .action(async (names: string[], options: SecretsOptions) => (await import("../secrets.ts")).push(names, options));

  secrets
    .command("list")
    .summary("show which are set")
    .description("Show which secrets the stage has, and whether this machine's are the same. It prints no value.")
    .addOption(agent)
    .addOption(stage)
    .option("--json", "print JSON")
    .addHelpText("after", examples("secrets list --stage prod"))
    .action(async (options: SecretsOptions) => (await import("../secrets.ts")).list(options));
}
