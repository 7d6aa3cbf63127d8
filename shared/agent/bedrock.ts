// What a model's id says about how Bedrock serves it. An id may be bare, or stand in a profile's name or an ARN.

const RUNTIME = "https://bedrock-runtime.REGION.amazonaws.com/openai/v1";
const MANTLE = "https://bedrock-mantle.REGION.api.aws/openai/v1";

const OUT_OF_REACH: [id: RegExp, family: string, apis: string][] = [
  [/(^|[./])amazon\.nova/, "Amazon Nova", "Converse and Invoke"],
  [/(^|[./])anthropic\.claude/, "Claude", "Messages, Converse and Invoke"],
];

/** `bedrock-runtime` lacks GPT-5.4 and 5.5, and takes GPT-5.6 only by a profile, such as `us.openai.…`. */
export function bedrockAddress(id: string): string {
  return id.startsWith("openai.gpt-5.") ? MANTLE : RUNTIME;
}

export function inRegion(address: string, region: string): string {
  return [RUNTIME, MANTLE].includes(address) ? address.replace("REGION", region) : address;
}

/** OpenAI's numbered models need Responses for tools. The others, GPT OSS among them, have Chat Completions. */
export function bedrockApi(id: string): "chat" | "responses" {
  return /(^|[./])openai\.gpt-\d/.test(id) ? "responses" : "chat";
}

/** Why no request to this model could succeed, if none could. */
export function bedrockProblem(id: string): string | undefined {
  const [, family, apis] = OUT_OF_REACH.find(([pattern]) => pattern.test(id)) ?? [];
  if (family === undefined) return undefined;
  return (
    `"${id}" is ${family}, which Bedrock serves only through ${apis}. Wakeloop speaks Chat Completions and ` +
    'Responses. Choose a model that has one of those, such as "openai.gpt-oss-120b-1:0".'
  );
}
