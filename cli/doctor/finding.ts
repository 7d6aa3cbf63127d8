import { messageOf } from "../../shared/base/errors.ts";

/** What one check found. Whatever is not `ok` says how to mend it. */
export interface Finding {
  check:
    | "Node"
    | "Configuration"
    | "Secrets"
    | "Model"
    | "Bundles"
    | "Credentials"
    | "Region"
    | "Bootstrap"
    | "Quota"
    | "Webhooks";
  status: "ok" | "warn" | "fail" | "skip";
  text: string;
}

export type Verdict = Omit<Finding, "check">;

export const ok = (text: string): Verdict => ({ status: "ok", text });
export const warn = (text: string): Verdict => ({ status: "warn", text });
export const fail = (text: string): Verdict => ({ status: "fail", text });
export const skip = (text: string): Verdict => ({ status: "skip", text });

/** Our errors end with their mend already. */
export function reasonOf(error: unknown): string {
  return messageOf(error).replace(/^E_\w+: /, "");
}
