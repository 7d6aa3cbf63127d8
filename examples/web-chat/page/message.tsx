import {
  type DynamicToolUIPart,
  type FileUIPart,
  getToolName,
  isToolUIPart,
  type ToolUIPart,
  type UIMessage,
} from "ai";
import { nameOf } from "./files.ts";

type Call = ToolUIPart | DynamicToolUIPart;
/** Left out for an earlier message, since any later one cancels a request for approval. */
type OnAnswer = ((answer: { id: string; approved: boolean }) => void) | undefined;

export function Message({ message, onAnswer }: { message: UIMessage; onAnswer: OnAnswer }) {
  return (
    <article className={message.role}>
      {message.parts.map((part, index) => {
        if (isToolUIPart(part)) return <ToolCall key={part.toolCallId} call={part} onAnswer={onAnswer} />;
        if (part.type === "file") return <Attachment key={index} file={part} />;
        return part.type === "text" && part.text !== "" && <p key={index}>{part.text}</p>;
      })}
    </article>
  );
}

function Attachment({ file }: { file: FileUIPart }) {
  return (
    <a className="file" href={file.url} download={nameOf(file)}>
      {/^image\/(png|jpeg|gif|webp)$/.test(file.mediaType) && <img src={file.url} alt="" />}
      {nameOf(file)}
    </a>
  );
}

function ToolCall({ call, onAnswer }: { call: Call; onAnswer: OnAnswer }) {
  const { state, detail } = describe(call, onAnswer !== undefined);
  const input = JSON.stringify(call.input ?? {});
  return (
    <section className="call" data-state={state}>
      <header>
        <code>
          {getToolName(call)} {input !== "{}" && input}
        </code>
        <span>{state}</span>
      </header>
      {detail && <pre>{detail}</pre>}
      {call.state === "approval-requested" && onAnswer && (
        <footer>
          <button type="button" className="primary" onClick={() => onAnswer({ id: call.approval.id, approved: true })}>
            Approve
          </button>
          <button type="button" onClick={() => onAnswer({ id: call.approval.id, approved: false })}>
            Deny
          </button>
        </footer>
      )}
    </section>
  );
}

function describe(call: Call, isOpen: boolean): { state: string; detail?: string } {
  switch (call.state) {
    case "approval-requested":
      return { state: isOpen ? "needs approval" : "closed" };
    case "approval-responded":
      return { state: call.approval.approved ? "approved" : "denied" };
    case "output-available":
      // A tool's progress comes as a preliminary output.
      return { state: call.preliminary ? "running" : "done", detail: String(call.output) };
    case "output-denied":
      return { state: "denied" };
    case "output-error":
      return { state: "failed", detail: call.errorText };
    default:
      return { state: "running" };
  }
}
