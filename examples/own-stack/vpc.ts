import { App, Stack } from "aws-cdk-lib";
import { Port, SecurityGroup, Vpc } from "aws-cdk-lib/aws-ec2";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { WakeloopAgent } from "wakeloop/cdk";

export const stack = new Stack(new App(), "Platform");
const vpc = Vpc.fromVpcAttributes(stack, "Vpc", {
  vpcId: "vpc-0123456789abcdef0",
  availabilityZones: ["eu-west-1a", "eu-west-1b"],
  privateSubnetIds: ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"],
});
const readOrders = new PolicyStatement({
  actions: ["rds-db:connect"],
  resources: ["arn:aws:rds-db:eu-west-1:111122223333:dbuser:db-ORDERS/reader"],
});
const agent = new WakeloopAgent(stack, "Assistant", {
  agent: "examples/assistant/agent.ts",
  vpc,
  toolPolicy: [readOrders],
});

const database = SecurityGroup.fromSecurityGroupId(stack, "Database", "sg-0123456789abcdef0");
database.connections.allowFrom(agent, Port.POSTGRES);
