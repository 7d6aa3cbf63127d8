import type { ModelSettings } from "../../shared/agent/model-settings.ts";
import type { FailureClass, ModelFailure } from "../../shared/engine/model.ts";

const MENDS: Partial<Record<FailureClass, string>> = {
  key: "Check its key.",
  access: "An administrator of the account must enable the model once, and allow you to call it.",
  credit: "Add credit at the provider, or raise your spending limit there.",
  "unknown-model": "Check the model's id and the base URL.",
  busy: "Check the address and the connection, or try again later.",
};

/** Each of these takes a different person or a different page to mend. In this order. */
const ON_BEDROCK: [RegExp, string][] = [
  [/use case details/i, "An administrator must submit Anthropic's use case form once, in Bedrock's model catalog."],
  [
    /marketplace/i,
    "The account has no subscription to it. An administrator of the account must enable the model once, as by running " +
      '"wakeloop doctor" with the right to aws-marketplace:Subscribe.',
  ],
  [
    /not authorized to perform/i,
    "Your own AWS identity may not call it. The deployed function gets that right from its stack, unless your " +
      "organisation's policy denies it.",
  ],
  [/on-demand throughput/i, 'Name an inference profile, as by putting "global." or "us." before the id.'],
];

/** What to do about a model that does not answer. */
export function adviceOn({ class: kind, reason }: ModelFailure, { provider, authentication }: ModelSettings): string {
  if (kind === "key" && authentication.kind === "aws") return "Check your AWS credentials.";
  const [, advice] = (provider === "bedrock" && ON_BEDROCK.find(([pattern]) => pattern.test(reason))) || [];
  return advice ?? MENDS[kind] ?? "See docs/reference/models.md.";
}
