import { type Listener, refuse, type Server, serve } from "../loopback.ts";

export interface Services {
  dynamodb?: Listener;
  sqs?: Listener;
  ssm?: Listener;
  s3?: Listener;
  scheduler?: Listener;
  lambda?: Listener;
}

const BY_TARGET: Record<string, keyof Services> = { DynamoDB_20120810: "dynamodb", AmazonSQS: "sqs", AmazonSSM: "ssm" };
const BY_SIGNATURE = ["scheduler", "lambda"] as const;

/** One port for every embedded service. Other programs on the machine lack the session token, and are refused. */
export function serveGateway(services: Services, sessionToken: string): Promise<Server> {
  return serve(0, (request, response) => {
    const { "x-amz-target": target, "x-amz-security-token": token, authorization } = request.headers;
    const byPath = BY_SIGNATURE.find((service) => authorization?.includes(`/${service}/aws4_request`)) ?? "s3";
    const name = target === undefined ? byPath : BY_TARGET[String(target).split(".")[0] ?? ""];
    const listener = token === sessionToken && name !== undefined ? services[name] : undefined;
    if (listener === undefined)
      return refuse(response, 403, "E_FOREIGN", "This port is private to a running wakeloop.");
    return listener(request, response);
  });
}
