export interface ScriptFile {
  name: string;
  type: string;
  size: number;
  read(): Promise<Uint8Array>;
}

export interface Call {
  tool: string;
  arguments: string;
}

export interface Answered extends Call {
  isOk: boolean;
  text: string;
  files: ScriptFile[];
}

export interface Script {
  /** The body of an async function. */
  code: string;
  seed: string;
  nowMs: number;
  /** The names under `tools.` */
  tools: string[];
  /** The session's files when the call began. */
  files: ScriptFile[];
  /** Earlier runs' calls, in order. An answer's files become visible when it is given, over those of the same name. */
  rounds: Answered[][];
  limits: { timeoutMs: number; memoryBytes: number };
  signal: AbortSignal;
}

export interface Written {
  name: string;
  bytes: Uint8Array;
  isPicture: boolean;
}

export type Outcome =
  /** A string as it is, nothing as "", and anything else as JSON. */
  | { kind: "returned"; text: string }
  | { kind: "failed"; problem: string }
  /** All that are pending once nothing else can run. */
  | { kind: "calls"; calls: Call[] };

/** `written` is the last version of each file that was written after the last replayed round. */
export type Ran = { written: Written[]; logs: string } & Outcome;

/** A file whose bytes stay with the main thread until they are asked for by `id`. */
export type RemoteFile = Omit<ScriptFile, "read"> & { id: number };
export type RemoteAnswer = Omit<Answered, "files"> & { files: RemoteFile[] };

/** A script as it crosses to its thread. */
export type Job = Omit<Script, "signal" | "files" | "rounds"> & { files: RemoteFile[]; rounds: RemoteAnswer[][] };

/** From the thread. Logs come at once, so that they outlast a thread that is ended. */
export type Report =
  { kind: "log"; text: string } | { kind: "read"; id: number } | { kind: "end"; outcome: Outcome; written: Written[] };
