export const MB = 1024 * 1024;

/** With the thread's own heap, a run at this memory limit fits in the 1,024 MB of the `tool` function. */
export const DEFAULT_LIMITS = { timeoutMs: 60_000, memoryBytes: 256 * MB };

export const THREADS_MAX = 8;
/** Outside the sandbox, where tables are parsed and charts are drawn. */
export const HEAP_MB_MAX = 320;
export const READ_BYTES_MAX = 64 * MB;
export const WRITE_BYTES_MAX = 20 * MB;
export const WRITTEN_FILES_MAX = 10;
export const NAME_CHARS_MAX = 200;
export const RESULT_CHARS_MAX = 100_000;
export const PROBLEM_CHARS_MAX = 4000;
export const LOG_CHARS_KEPT = 20_000;
export const LOG_CHARS_MAX = 5_000_000;
/** Over all rounds. */
export const CALLS_MAX = 1000;
export const ARGUMENTS_CHARS_MAX = 100_000;

export const OUT_OF_MEMORY =
  "The code ran out of memory. Keep less at once: add up as you go, and read a large table with {header: false}.";
export const TOO_DEEP = "The code's calls or data are nested too deeply. Look for endless recursion, or use a loop.";
