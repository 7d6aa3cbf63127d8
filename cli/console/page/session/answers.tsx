import type { VNode } from "preact";
import type { ChatEntry } from "../../../../shared/inspect/chat.ts";
import type { Asked } from "../../../../shared/inspect/chat-approvals.ts";
import { Status, senderName } from "../parts/labels.tsx";
import type { Sent } from "./outbox.ts";

export interface AnswersProps {
  entry: ChatEntry;
  /** Those of the requests and cases that are open. */
  codes: readonly string[];
  sent: readonly Sent[];
  /** Missing where the console cannot write. */
  send: ((text: string) => unknown) | undefined;
}

/** Under a request for approval or a case: the state of each call, and the buttons that can still answer. */
export function Answers({ entry: { approvals = [], buttons = [] }, codes, sent, send }: AnswersProps): VNode {
  const isOpen = codes.some((code) => buttons[0]?.value.endsWith(`#${code}`));
  const isOnItsWay = (values: string[]): boolean => sent.some(({ text = "" }) => values.includes(text));
  const choose = (choices: { label: string; value: string }[], name?: string): VNode | false =>
    send !== undefined &&
    !isOnItsWay([...buttons, ...choices].map(({ value }) => value)) && (
      <div class="actions">
        {choices.map(({ label, value }, index) => (
          <button
            key={value}
            type="button"
            class={index ? "button" : "button primary"}
            aria-label={name && `${label} ${name}`}
            onClick={() => send(value)}
          >
            {label}
          </button>
        ))}
      </div>
    );
  const row = ({ code, number, tool, state, by, approvers }: Asked): VNode => {
    const name = number === undefined ? `#${code}` : `${approvals.length > 1 ? `${number}. ` : ""}${tool ?? "Call"}`;
    const isPending = state === "open" && isOpen;
    const choices = ["Approve", "Deny"].map((label) => ({
      label,
      value: `/${label.toLowerCase()} ${number} #${code}`,
    }));
    return (
      <li key={name}>
        <bdi>{name}</bdi> <Status of={isPending ? "pending" : state === "open" ? "closed" : state} />{" "}
        <bdi class="muted">
          {by ? `by ${senderName(by)}` : isPending && approvers && `for ${approvers.join(" or ")}`}
        </bdi>
        {isPending && approvals.length > 1 && choose(choices, name)}
      </li>
    );
  };
  const left = approvals.filter(({ state }) => state === "open");
  return (
    <>
      {approvals.length > 0 && <ul class="approvals">{approvals.map(row)}</ul>}
      {isOpen && (approvals.length < 2 || left.length > 1) && choose(buttons)}
    </>
  );
}
