export const REGION = "us-east-1";
const ACCOUNT = "000000000000";

export const arnOf = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;

/**
 * A template's resources as CloudFormation would create them, each `{ id, type, ref, arn, properties }`.
 * `cloudEnv` names the local table and bucket. A queue is named after its logical id.
 */
export function resolveTemplate({ Resources }, cloudEnv) {
  const pseudo = { "AWS::Partition": "aws", "AWS::Region": REGION, "AWS::AccountId": ACCOUNT };
  const identify = (id) => identityOf(id, Resources[id], cloudEnv);
  const intrinsics = {
    Ref: (id) => pseudo[id] ?? identify(id).ref,
    "Fn::Join": ([separator, parts]) => parts.map(resolve).join(separator),
    "Fn::Sub": (text) => text.replace(/\$\{([\w:]+)\}/g, (_all, id) => intrinsics.Ref(id)),
    "Fn::GetAtt": ([id, attribute]) => {
      const value = { Arn: identify(id).arn, QueueName: identify(id).name, FunctionUrl: "https://url.invalid/" }[
        attribute
      ];
      if (value === undefined) throw new Error(`Teach resolveTemplate the attribute ${attribute} of ${id}.`);
      return value;
    },
  };
  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== "object" || value === null) return value;
    const [key = ""] = Object.keys(value);
    if (key in intrinsics) return intrinsics[key](value[key]);
    if (key.startsWith("Fn::")) throw new Error(`Teach resolveTemplate ${key}.`);
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, resolve(inner)]));
  }
  return Object.entries(Resources).map(([id, { Type, Properties = {} }]) => ({
    id,
    type: Type,
    ...identify(id),
    // On demand, so that a resource which nothing here runs may use any intrinsic.
    get properties() {
      return resolve(Properties);
    },
  }));
}

function identityOf(id, { Type, Properties }, { WAKELOOP_TABLE: table, WAKELOOP_BUCKET: bucket, AWS_ENDPOINT_URL }) {
  switch (Type) {
    case "AWS::DynamoDB::Table":
      return { ref: table, arn: arnOf("dynamodb", `table/${table}`) };
    case "AWS::S3::Bucket":
      return { ref: bucket, arn: `arn:aws:s3:::${bucket}` };
    case "AWS::SQS::Queue": {
      const name = Properties.FifoQueue ? `${id}.fifo` : id;
      return { name, ref: `${AWS_ENDPOINT_URL}/${ACCOUNT}/${name}`, arn: arnOf("sqs", name) };
    }
    case "AWS::SSM::Parameter":
      return { ref: Properties.Name };
    case "AWS::Lambda::Function":
      return { ref: id, arn: arnOf("lambda", `function:${id}`) };
    case "AWS::IAM::Role":
      return { ref: id, arn: `arn:aws:iam::${ACCOUNT}:role/${id}` };
    case "AWS::Logs::LogGroup":
      return { ref: id, arn: arnOf("logs", `log-group:${id}:*`) };
    case "AWS::Scheduler::ScheduleGroup":
      return { ref: id, arn: arnOf("scheduler", `schedule-group/${id}`) };
    default:
      return { ref: id };
  }
}

export const ofType = (resources, wanted) => resources.filter(({ type }) => type === `AWS::${wanted}`);

/** "step" for `AgentStep1A2B3C4D`. */
export const shortName = (id) => id.replace(/^Agent|[0-9A-F]{8}$/g, "").toLowerCase();

/** The statements of a role's inline policies, and of the policies that are attached to it. */
export function statementsOf(resources, roleArn) {
  const role = resources.find(({ arn }) => arn === roleArn);
  const attached = ofType(resources, "IAM::Policy")
    .map(({ properties }) => properties)
    .filter(({ Roles }) => Roles.includes(role.ref));
  return [...(role.properties.Policies ?? []), ...attached].flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
}
