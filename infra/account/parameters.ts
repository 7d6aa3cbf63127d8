import {
  DeleteParametersCommand,
  GetParametersCommand,
  PutParameterCommand,
  paginateGetParametersByPath,
  SSMClient,
} from "@aws-sdk/client-ssm";
import { conceal } from "../../shared/base/text/conceal.ts";
import { awsFailure, type Operator } from "./operator.ts";

export interface Parameter {
  value: string;
  changedAt: Date | undefined;
}

const NAMES_PER_CALL = 10;

/** Parameter Store, with the operator's own rights. */
export class Parameters {
  readonly #client: SSMClient;

  constructor(operator: Operator) {
    this.#client = new SSMClient(operator);
  }

  async get(name: string): Promise<string | undefined> {
    const command = new GetParametersCommand({ Names: [name] });
    return (await this.#client.send(command).catch(awsFailure("ssm:GetParameters"))).Parameters?.[0]?.Value;
  }

  /** By their names below `path`. */
  async under(path: string): Promise<Map<string, Parameter>> {
    const found = new Map<string, Parameter>();
    const input = { Path: path, Recursive: true, WithDecryption: true };
    try {
      for await (const { Parameters = [] } of paginateGetParametersByPath({ client: this.#client }, input)) {
        for (const { Name = "", Value = "", LastModifiedDate } of Parameters)
          found.set(Name.slice(path.length + 1), { value: Value, changedAt: LastModifiedDate });
      }
    } catch (error) {
      awsFailure("ssm:GetParametersByPath")(error);
    }
    return found;
  }

  async put(Name: string, Value: string, Type: "String" | "SecureString"): Promise<void> {
    await this.#client.send(new PutParameterCommand({ Name, Value, Type, Overwrite: true })).catch((error: unknown) => {
      // A refusal may quote what it refuses.
      if (error instanceof Error) error.message = conceal(error.message, { Value });
      awsFailure("ssm:PutParameter")(error);
    });
  }

  async delete(names: readonly string[]): Promise<void> {
    for (let from = 0; from < names.length; from += NAMES_PER_CALL) {
      const command = new DeleteParametersCommand({ Names: names.slice(from, from + NAMES_PER_CALL) });
      await this.#client.send(command).catch(awsFailure("ssm:DeleteParameters"));
    }
  }
}
