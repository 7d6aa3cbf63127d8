import { arnOf } from "./template.ts";

/** Who signed a request, and for which service. */
export function signerOf({ headers, url }) {
  // A presigned address has the rights of whoever signed it.
  const signed = headers.authorization ?? decodeURIComponent(url);
  const [, principal, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)\//.exec(signed);
  return { principal, service };
}

/** What IAM is asked before AWS serves this request. It throws for one that it does not know. */
export function needsOf(request, body) {
  const { service } = signerOf(request);
  const url = new URL(request.url, "http://localhost");
  const operation = request.headers["x-amz-target"]?.split(".")[1] ?? request.method;
  const input = service === "s3" || body.length === 0 ? {} : JSON.parse(body);
  const needs = SERVICES[service]?.(operation, input, url);
  if (!needs) throw new Error(`Teach needsOf ${service} ${operation} ${url.pathname}.`);
  return needs;
}

const SERVICES = {
  dynamodb(operation, input) {
    const { IndexName, Key, Item, KeyConditionExpression, ExpressionAttributeValues, RequestItems = {} } = input;
    const [[TableName, { Keys }] = [input.TableName, {}], ...otherTables] = Object.entries(RequestItems);
    const queried = /\bpk = (:\w+)/.exec(KeyConditionExpression ?? "")?.[1];
    const keys = Keys?.map(({ pk }) => pk) ?? [(Key ?? Item)?.pk ?? ExpressionAttributeValues?.[queried]];
    if (keys.includes(undefined) || IndexName !== undefined || otherTables.length > 0) return undefined;
    const resource = arnOf("dynamodb", `table/${TableName}`);
    return keys.map(({ S }) => ({ action: `dynamodb:${operation}`, resource, context: { "dynamodb:LeadingKeys": S } }));
  },

  lambda: (_method, _input, { pathname }) =>
    pathname.endsWith("/invocations") && [
      { action: "lambda:InvokeFunction", resource: decodeURIComponent(pathname.split("/")[3]) },
    ],

  sqs: (operation, { QueueUrl }) =>
    QueueUrl && [{ action: `sqs:${operation}`, resource: arnOf("sqs", QueueUrl.split("/").at(-1)) }],

  ssm: (operation, { Names }) =>
    Names?.map((name) => ({ action: `ssm:${operation}`, resource: arnOf("ssm", `parameter${name}`) })),

  s3(method, _input, { pathname, searchParams }) {
    const operation = { GET: "GetObject", PUT: "PutObject", DELETE: "DeleteObject" }[method];
    if (searchParams.has("list-type"))
      return [{ action: "s3:ListBucket", resource: `arn:aws:s3:::${pathname.split("/")[1]}` }];
    return (
      operation &&
      [...searchParams.keys()].every((name) => /^(x-id$|X-Amz-|response-)/.test(name)) && [
        { action: `s3:${operation}`, resource: `arn:aws:s3:::${decodeURIComponent(pathname.slice(1))}` },
      ]
    );
  },

  scheduler(method, { GroupName, Target }, { pathname, searchParams }) {
    const operation = { POST: "CreateSchedule", DELETE: "DeleteSchedule" }[method];
    const group = GroupName ?? searchParams.get("groupName") ?? "default";
    const resource = arnOf("scheduler", `schedule/${group}/${decodeURIComponent(pathname.split("/")[2])}`);
    const context = { "iam:PassedToService": "scheduler.amazonaws.com" };
    const passing = Target ? [{ action: "iam:PassRole", resource: Target.RoleArn, context }] : [];
    return operation && [{ action: `scheduler:${operation}`, resource }, ...passing];
  },
};
