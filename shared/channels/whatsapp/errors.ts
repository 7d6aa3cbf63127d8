/** The same in an answer and in a `failed` status. */
export interface GraphError {
  code?: number;
  title?: string;
  message?: string;
  error_data?: { details?: string };
}

export function explain({ code, title, message, error_data: data }: GraphError = {}): string {
  return `${code ?? "no code"}: ${data?.details ?? message ?? title ?? "no reason given"}`;
}
