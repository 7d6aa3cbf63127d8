import { createHash } from "node:crypto";
import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { SSM } from "@aws-sdk/client-ssm";
import { onTestFinished } from "vitest";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { startMoto } from "../../support/moto.ts";

/** moto's CloudFormation cannot make these, so they are left out here, and only the template's tests see them. */
const LEFT_OUT = [
  "AWS::CloudWatch::Alarm",
  "AWS::Lambda::Url",
  "AWS::S3::BucketPolicy",
  "AWS::Scheduler::Schedule",
  "AWS::Scheduler::ScheduleGroup",
  "AWS::SNS::Subscription",
  "AWS::SNS::TopicPolicy",
  "AWS::SQS::QueuePolicy",
];

/**
 * An AWS account on moto. The stack is synthesised as it would be for AWS, and changed only on its way into moto:
 * - what is in `LEFT_OUT` goes. The Function URL becomes a server on loopback, and the group moto's default one;
 * - a FIFO queue gets a name, which moto cannot make up;
 * - `RetainExceptOnCreate` becomes `Retain`, since moto knows no other, and rolls nothing back.
 * moto has no `GetAccountSettings` either, so `quota` answers that, and it shows no outputs after a change set.
 * CloudFormation refuses a change set that would make a parameter which exists, and so does this.
 */
export async function awsAccount({ quota = 1000 } = {}) {
  const functionUrl = await serve(0, (_request, response) => sendJson(response, 200, { ok: true }));
  const account = { quota, url: `${functionUrl.url}/`, templates: [] };
  const moto = await startMoto(async (call, pass) => {
    if (call.path.endsWith("/account-settings")) {
      const body = JSON.stringify({ AccountLimit: { UnreservedConcurrentExecutions: account.quota } });
      return { status: 200, headers: { "content-type": "application/json" }, body };
    }
    if (call.method === "PUT" && /^PUT .*\.json$/.test(call.action)) {
      account.templates.push(JSON.parse(call.body));
      const body = Buffer.from(JSON.stringify(forMoto(JSON.parse(call.body), account.url)));
      const checksum = createHash("sha256").update(body).digest("base64");
      return pass({ ...call, body, headers: { ...call.headers, "x-amz-checksum-sha256": checksum } });
    }
    const taken = call.action === "CreateChangeSet" && (await takenParameter(account));
    if (taken) return refusal(`Resource of type 'AWS::SSM::Parameter' already exists. (at /Resources/${taken})`);
    const reply = await pass(call);
    const mend = { GetTemplate: withTemplate, DescribeStacks: withStageOutput }[call.action];
    const isOurs = String(call.body).includes("wakeloop-") && reply.status === 200;
    return mend && isOurs ? mend(reply, account.templates.at(-1)) : reply;
  });
  onTestFinished(() => Promise.all([moto.close(), functionUrl.close()]));
  return Object.assign(account, { moto });
}

/** The id of a parameter that a new stack would make, and that exists. */
async function takenParameter({ moto, templates }) {
  const ssm = new SSM(moto.config);
  const { Stacks } = await new CloudFormation(moto.config).describeStacks();
  if (Stacks.some(({ StackName }) => StackName.startsWith("wakeloop-"))) return undefined;
  for (const [id, { Type, Properties }] of Object.entries(templates.at(-1)?.Resources ?? {})) {
    if (Type !== "AWS::SSM::Parameter") continue;
    if ((await ssm.getParameters({ Names: [Properties.Name] })).Parameters.length > 0) return id;
  }
}

function refusal(message) {
  const body = `<ErrorResponse><Error><Code>ValidationError</Code><Message>${message}</Message></Error></ErrorResponse>`;
  return { status: 400, headers: { "content-type": "text/xml" }, body };
}

function forMoto(template, url) {
  const gone = new Set(Object.keys(template.Resources).filter((id) => LEFT_OUT.includes(template.Resources[id].Type)));
  for (const id of gone) delete template.Resources[id];
  for (const [id, { Properties }] of Object.entries(template.Resources))
    if (Properties?.FifoQueue) Properties.QueueName = `${id}.fifo`;
  return JSON.parse(JSON.stringify(template), (_key, value) => {
    if (value === "RetainExceptOnCreate") return "Retain";
    const [id, attribute] = value?.["Fn::GetAtt"] ?? [value?.Ref];
    if (!gone.has(id)) return value;
    return attribute === "FunctionUrl" ? url : "default";
  });
}

function withStageOutput(reply, { Outputs }) {
  const output = `<member><OutputKey>Stage</OutputKey><OutputValue>${Outputs.Stage.Value}</OutputValue></member>`;
  const body = String(reply.body)
    .replace(/<Outputs\s*\/>|<Outputs>.*<\/Outputs>/s, "")
    .replace("<StackName>", `<Outputs>${output}</Outputs><StackName>`);
  return { ...reply, body };
}

/** `diff` must meet the template that was deployed, and not the one that moto was given. */
function withTemplate(reply, template) {
  const escaped = JSON.stringify(template).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const body = String(reply.body).replace(/(?<=<TemplateBody>).*(?=<\/TemplateBody>)/s, () => escaped);
  return { ...reply, body };
}
