/** The same in an answer and in a `failed` status. */
export interface GraphError {
  code?: number;
  title?: string;
  message?: string;
  error_data?: { details?: string };
}

const WINDOW_CLOSED = 131047;

export function explain({ code, title, message, error_data: data }: GraphError = {}): string {
  // The next step comes first, since a long reason is cut.
  const advice =
    code === WINDOW_CLOSED ? " (have the person write to the agent, which opens the chat for 24 hours)" : "";
  return `${code ?? "no code"}${advice}: ${data?.details ?? message ?? title ?? "no reason given"}`;
}
