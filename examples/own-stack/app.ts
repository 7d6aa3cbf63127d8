import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { WakeloopAgent } from "wakeloop/cdk";

export const stack = new Stack(new App(), "Platform");
const agent = new WakeloopAgent(stack, "Assistant", {
  agent: "examples/assistant/agent.ts",
  stage: "prod",
  alarmEmail: "ops@example.com",
});

const reports = new Bucket(stack, "Reports", { enforceSSL: true });
reports.grantRead(agent);
agent.functions.tool.addEnvironment("REPORTS_BUCKET", reports.bucketName);

new CfnOutput(stack, "Url", { value: agent.url });
