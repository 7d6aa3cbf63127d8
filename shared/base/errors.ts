/** A failure that a person can fix. The message gives a stable code, the cause and the next step. */
export class WakeloopError extends Error {
  override readonly name = "WakeloopError";
  readonly code: `E_${string}`;

  constructor(code: `E_${string}`, message: string) {
    super(`${code}: ${message}`);
    this.code = code;
  }
}

/** The `code` of a system or library error, such as `ENOENT`. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || String(codeOf(error) ?? error.name) : String(error);
}
