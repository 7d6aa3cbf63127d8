import { basename, extname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  createMessageConnection,
  type MessageConnection,
  StreamMessageReader,
  StreamMessageWriter,
} from "vscode-jsonrpc/node";
import { inTurn } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { type Child, type Launch, release, startChild } from "../child.ts";
import { readText } from "./files.ts";
import type { Place, Root } from "./root.ts";
import type { LanguageServerOptions } from "./workspace.ts";

type Rooted = Launch & { cwd: string };

/** As in LSP: lines and characters count from 0, and severity 1 is an error. */
export interface Diagnostic {
  range: { start: { line: number; character: number } };
  message: string;
  severity?: number;
  code?: string | number;
}

interface Capabilities {
  diagnosticProvider?: unknown;
  executeCommandProvider?: { commands?: string[] };
}

interface TsserverReply {
  body?: { start: { line: number; offset: number }; text: string; code: number; category: string }[];
}

interface Document {
  place: Place;
  text: string;
  version: number;
  published?: { diagnostics: Diagnostic[]; atMs: number } | undefined;
}

const TSSERVER = "typescript.tsserverRequest";
const OPEN_MAX = 30;
/** A server may publish in stages, such as syntax and then types, and marks none as the last. */
const QUIET_MS = 500;
/** A server that hangs begins no further check, so this ends it too. */
const IDLE_MS = 10 * 60_000;

/** Those that are not simply the extension. */
const LANGUAGES = Object.entries({
  typescript: "ts mts cts",
  typescriptreact: "tsx",
  javascript: "js mjs cjs",
  javascriptreact: "jsx",
  python: "py pyi",
  rust: "rs",
  ruby: "rb",
  c: "h",
  cpp: "cc cxx hpp",
  csharp: "cs",
  kotlin: "kt",
  shellscript: "sh bash",
  markdown: "md",
  yaml: "yml",
});

const running = new Map<string, LanguageServer>();

/** The server of an earlier call, or a new one if that has ended. */
export function serverFor(options: LanguageServerOptions, launch: Rooted): LanguageServer {
  const key = JSON.stringify([options, launch]);
  const known = running.get(key);
  const server = known === undefined || known.isOver ? new LanguageServer(options, launch) : known;
  running.set(key, server);
  return server;
}

class LanguageServer {
  isOver = false;
  readonly #child: Child;
  readonly #connection: MessageConnection;
  readonly #ready: Promise<Capabilities>;
  readonly #death: Promise<never>;
  readonly #idle = setTimeout(() => this.#stop(), IDLE_MS).unref();
  /** By file, the least recently checked first. */
  readonly #documents = new Map<string, Document>();
  #version = 0;
  #hasVersions = false;

  constructor(options: LanguageServerOptions, launch: Rooted) {
    this.#child = startChild(options.command, options.args ?? [], launch);
    release(this.#child);
    const { stdin, stdout, stderr } = this.#child.process;
    let lastWords = "";
    stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords = (lastWords + text).slice(-300);
    });
    const reader = new StreamMessageReader(stdout);
    // Its timer would keep the process alive for as long as a message stays unfinished.
    reader.partialMessageTimeout = 0;
    const writer = new StreamMessageWriter(stdin);
    // The library leaves a request's failed write as an unhandled rejection. The server's death tells of it instead.
    const write = writer.write.bind(writer);
    writer.write = (message) => write(message).catch(() => this.#stop());
    this.#connection = createMessageConnection(reader, writer);
    this.#connection.onNotification("textDocument/publishDiagnostics", (params) => this.#onPublished(params));
    this.#connection.onRequest("workspace/configuration", ({ items }: { items: unknown[] }) => items.map(() => null));
    this.#connection.onRequest(() => null);
    this.#connection.listen();
    this.#death = this.#child.ended.then((how) => {
      this.#stop();
      throw new Error(`${how} ${lastWords}`.trim());
    });
    this.#ready = this.#initialize(options, launch.cwd);
    for (const promise of [this.#death, this.#ready]) promise.catch(() => {});
  }

  /** The problems of a file as it is on disk now. With `mayReuse`, what was published since the last change will do. */
  check(root: Root, place: Place, signal: AbortSignal, mayReuse: boolean): Promise<Diagnostic[]> {
    const checked = inTurn(this, async () => {
      this.#idle.refresh();
      const capabilities = await this.#ready;
      signal.throwIfAborted();
      const versionBefore = this.#version;
      await this.#catchUp(root);
      const document = await this.#open(place, await readText(place));
      if (capabilities.executeCommandProvider?.commands?.includes(TSSERVER)) return this.#askTsserver(place);
      if (capabilities.diagnosticProvider) return this.#pull(place);
      const isCurrent = (mayReuse && document.published) || document.version > versionBefore;
      return this.#awaitPublication(isCurrent ? document : await this.#reopen(place, document.text), signal);
    }).catch(async (error: unknown) => {
      if (signal.aborted) throw error;
      // If the server is dying, how it died says more.
      await sleep(100);
      // It may be alive and broken, as when the program behind it has crashed.
      this.#stop();
      throw new Error(`failed: ${messageOf(error).split("\n")[0]}`);
    });
    return Promise.race([this.#death, checked]);
  }

  async #initialize({ initializationOptions }: LanguageServerOptions, folder: string): Promise<Capabilities> {
    const uri = uriOf(folder);
    const { capabilities } = await this.#connection.sendRequest<{ capabilities: Capabilities }>("initialize", {
      processId: process.pid,
      rootUri: uri,
      workspaceFolders: [{ uri, name: basename(folder) }],
      capabilities: { textDocument: { publishDiagnostics: { versionSupport: true }, diagnostic: {} } },
      initializationOptions,
    });
    await this.#connection.sendNotification("initialized", {});
    return capabilities;
  }

  /** A server never reads an open file from disk, so one that was changed there would spoil those that import it. */
  async #catchUp(root: Root): Promise<void> {
    for (const { place, text } of [...this.#documents.values()]) {
      const isKept = this.#documents.size <= OPEN_MAX && root.find(place.name)?.file === place.file;
      const now = isKept ? await readText(place).catch(() => undefined) : undefined;
      if (now === undefined) await this.#close(place);
      else if (now !== text) await this.#open(place, now);
    }
  }

  async #open(place: Place, text: string): Promise<Document> {
    const known = this.#documents.get(place.file);
    if (known?.text === text) {
      this.#documents.delete(place.file);
      this.#documents.set(place.file, known);
      return known;
    }
    for (const other of this.#documents.values()) other.published = undefined;
    return this.#reopen(place, text);
  }

  /** Opening is the one event after which every server publishes, even if it has nothing new to say. */
  async #reopen(place: Place, text: string): Promise<Document> {
    if (this.#documents.has(place.file)) await this.#close(place);
    const document = { place, text, version: ++this.#version };
    this.#documents.set(place.file, document);
    const extension = extname(place.file).slice(1).toLowerCase();
    const languageId = LANGUAGES.find(([, all]) => all.split(" ").includes(extension))?.[0] ?? extension;
    const textDocument = { uri: uriOf(place.file), languageId, version: document.version, text };
    await this.#connection.sendNotification("textDocument/didOpen", { textDocument });
    return document;
  }

  async #close({ file }: Place): Promise<void> {
    this.#documents.delete(file);
    await this.#connection.sendNotification("textDocument/didClose", { textDocument: { uri: uriOf(file) } });
    // Closing makes a server publish an empty list. Its refusal of an unknown request comes after that.
    await this.#connection.sendRequest("$/wakeloop/flush", {}).catch(() => {});
  }

  /** typescript-language-server publishes in stages and with no version, but passes a question on to tsserver. */
  async #askTsserver({ file }: Place): Promise<Diagnostic[]> {
    const ask = async (request: string): Promise<Diagnostic[]> => {
      const { body } = await this.#connection.sendRequest<TsserverReply>("workspace/executeCommand", {
        command: TSSERVER,
        arguments: [request, { file: uriOf(file) }],
      });
      if (body === undefined) throw new Error("tsserver gave no answer.");
      return body.map(({ start, text, code, category }) => ({
        range: { start: { line: start.line - 1, character: start.offset - 1 } },
        message: text,
        severity: ["error", "warning"].indexOf(category) + 1 || 3,
        code,
      }));
    };
    return [...(await ask("syntacticDiagnosticsSync")), ...(await ask("semanticDiagnosticsSync"))];
  }

  async #pull({ file }: Place): Promise<Diagnostic[]> {
    const params = { textDocument: { uri: uriOf(file) } };
    return (await this.#connection.sendRequest<{ items: Diagnostic[] }>("textDocument/diagnostic", params)).items;
  }

  async #awaitPublication(document: Document, signal: AbortSignal): Promise<Diagnostic[]> {
    try {
      while (document.published === undefined || Date.now() - document.published.atMs < QUIET_MS) {
        await sleep(25, undefined, { signal, ref: false });
        if (this.isOver) throw new Error("it has ended.");
      }
    } catch (error) {
      // With no version on it, the late answer about this text would be taken for one about the next.
      if (!this.#hasVersions) this.#stop();
      throw error;
    }
    return document.published.diagnostics;
  }

  #onPublished({ uri, version, diagnostics }: { uri: string; version?: number; diagnostics: Diagnostic[] }): void {
    this.#hasVersions ||= typeof version === "number";
    const document = this.#documents.get(fileURLToPath(uri));
    if (document === undefined || (this.#hasVersions && version !== document.version)) return;
    document.published = { diagnostics, atMs: Date.now() };
  }

  #stop(): void {
    this.isOver = true;
    clearTimeout(this.#idle);
    this.#child.kill();
    this.#connection.dispose();
  }
}

function uriOf(file: string): string {
  return pathToFileURL(file).href;
}
