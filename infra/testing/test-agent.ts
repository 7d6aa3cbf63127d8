import { type Agent, checkAsRoot } from "../../shared/agent/define-agent.ts";
import { compilePattern } from "../../shared/agent/event-pattern.ts";
import { manifestOf, portsFor } from "../../shared/agent/manifest.ts";
import { checkModel, type ModelOptions } from "../../shared/agent/model-options.ts";
import { alwaysOffered } from "../../shared/agent/toolbox.ts";
import type { Recording, Transcriber, Transcript } from "../../shared/agent/transcribe-options.ts";
import * as is from "../../shared/base/options.ts";
import { unknownSession } from "../../shared/inspect/sessions.ts";
import { webhookApp } from "../../shared/runtime/http/app.ts";
import { parseFiles, parseImages } from "../../shared/runtime/http/enclosures.ts";
import { postCallback, postEvent, queueTrigger } from "../../shared/runtime/http/events.ts";
import { type Page, readPage } from "../../shared/runtime/http/page.ts";
import { requestBeat, submit } from "../../shared/runtime/http/request.ts";
import { findSession } from "../../shared/storage/directory.ts";
import { Logs } from "../../shared/storage/log.ts";
import { requestTakeover } from "../../shared/storage/stop.ts";
import { MemoryHost } from "../memory/host.ts";
import { readEnvFile } from "../project/env-file.ts";
import { RealModels } from "./real-models.ts";
import type { ScriptedModel } from "./scripted-model.ts";

export interface TestAgentOptions {
  /**
   * A script, or the settings of a real model in place of the agent's `model`. Without it, the agent's own models are
   * asked. What real models need is read from `secrets`, then the environment, then `.env` in the working directory.
   */
  model?: ScriptedModel | ModelOptions;
  /** The values of secrets, by name. Those of tools are never read from the environment. */
  secrets?: Readonly<Record<string, string>>;
  /** Answers `ctx.embed` with a vector for each text. Without it, an agent with a script has no embedding model. */
  embed?(texts: string[]): number[][] | Promise<number[][]>;
  /** Gives the words of a voice note. Without it, an agent with a script has no transcription model. */
  transcribe?(audio: Recording): string | Transcript | Promise<string | Transcript>;
}

interface SendOptions {
  /** Defaults to "test", which other sessions know as `http:test`. */
  session?: string;
  user?: string;
  id?: string;
  /** As data URLs. */
  images?: string[];
  /** Each with its bytes, or its text. */
  files?: { name: string; data: Uint8Array | string }[];
}

/** An agent in memory, on a fake clock. Each step and each call starts from storage, as a new process would. */
export interface TestAgent<Output = unknown> {
  /** Sends a message, runs until nothing is left to do, and returns the session's new replies. */
  send(text: string, options?: SendOptions): Promise<string[]>;
  /** Queues a message, and runs nothing. */
  post(text: string, options?: SendOptions): Promise<void>;
  /** Runs until `until` holds, or without it until nothing is left to do. */
  run(until?: () => unknown): Promise<void>;
  /** What `GET /v1/sessions/{id}/messages` would answer, in one page. */
  read(session?: string): Promise<Omit<Page<Output>, "next">>;
  /** The bytes behind the `url` of a message's file. */
  download(url: string): Promise<Uint8Array>;
  /** Fires a heartbeat now, as `POST /v1/heartbeats/{name}` does, and runs until nothing is left to do. */
  fire(heartbeat: string): Promise<void>;
  /** Gives a trigger an event, and runs until nothing is left to do. Two with the same `id` are one. */
  trigger(name: string, event: unknown, options?: { id?: string }): Promise<void>;
  /** Ends the waits for a key, or the one whose `callbackUrl` this is, and runs until nothing is left to do. */
  event(keyOrUrl: string, body?: unknown): Promise<void>;
  /** As the commands of these names do. Each runs until nothing is left to do. */
  takeover(session?: string): Promise<void>;
  reply(text: string, session?: string): Promise<void>;
  release(session?: string): Promise<void>;
  /** Kills every running step and call. Their messages come back, as they would on AWS. */
  crash(): void;
  /** What the functions have logged for the operator, such as why a hook failed. */
  readonly warnings: readonly string[];
  /** It skips ahead over the agent's own waits, and keeps real time while a tool or the model is at work. */
  readonly clock: {
    now(): number;
    /** Lets this much time pass, running whatever falls due: at once, except while a real model needs the time. */
    advance(durationMs: number): Promise<void>;
  };
  /** @internal */
  readonly host: MemoryHost;
}

export function isScript(model: unknown): model is ScriptedModel {
  return is.isRecord(model) && typeof model.model === "function";
}

function isFile(file: unknown): boolean {
  return is.isRecord(file) && (typeof file.data === "string" || file.data instanceof Uint8Array);
}

const aModel: is.Rule = {
  // With "secret(" in it, the error does not quote the value, which may be an SDK's client with its key.
  expected:
    'what scriptedModel([…]) returns, or a real model\'s settings, as in { id: "MODEL", apiKey: secret("NAME") }. ' +
    "Leave it out for the agent's own",
  test: (model) => isScript(model) || (is.isRecord(model) && model.constructor?.name === "Object"),
};

function hostOf(given: Agent, { model, secrets = {}, embed, transcribe }: TestAgentOptions): [MemoryHost, RealModels?] {
  const embedder: Agent["embedder"] =
    embed && (async (texts) => ({ model: given.embeddingModel?.id ?? "test", vectors: await embed(texts) }));
  if (isScript(model)) return [new MemoryHost({ ...given, embedder }, model.model, secrets)];

  const agent =
    model === undefined
      ? given
      : { ...given, model: checkModel("model", model, alwaysOffered(given.tools), "testAgent") };
  const env = { ...readEnvFile(".env"), ...process.env, ...secrets };
  const asked = transcribe ? { ...agent, transcriptionModel: undefined } : agent;
  const real: RealModels = new RealModels(asked, env, embedder === undefined, () => host.cloud.blobs);
  const host = new MemoryHost({ ...agent, embedder: embedder ?? real.embedder }, real.model, secrets);
  host.needsRealTime = () => real.needsRealTime();
  return [host, real];
}

function transcriberFor(script: NonNullable<TestAgentOptions["transcribe"]>): Transcriber {
  return async (audio) => {
    const given = await script(audio);
    return typeof given === "string" ? { text: given } : given;
  };
}

export function testAgent<Output>(agent: Agent<Output>, options: TestAgentOptions = {}): TestAgent<Output> {
  is.checkOptions("testAgent", options, {
    model: is.optional(aModel),
    secrets: is.optional(is.anObject),
    embed: is.optional(is.aFunction),
    transcribe: is.optional(is.aFunction),
  });
  checkAsRoot(agent);
  const [host, real] = hostOf(agent, options);
  host.transcribe = options.transcribe ? transcriberFor(options.transcribe) : real?.transcribe;
  const ports = portsFor(agent, host.cloud.ports());

  const post: TestAgent["post"] = async (text, given = {}) => {
    const aName = is.optional(is.aString);
    const someImages = is.optional(is.listOf(is.aString.test, "a list of data URLs"));
    const someFiles = is.optional(is.listOf(isFile, 'a list such as [{ name: "costs.csv", data: "a,b" }]'));
    is.checkOptions("testAgent, a message", given, {
      session: aName,
      user: aName,
      id: aName,
      images: someImages,
      files: someFiles,
    });
    const { session = "test", images, files = [], ...rest } = given;
    const enclosed = files.map(({ name, data }) => ({ name, data: Buffer.from(data).toString("base64") }));
    await submit(
      ports,
      { agent: agent.name, session: `http:${session}` },
      { text, images: parseImages(images), files: parseFiles(enclosed), ...rest },
    );
  };

  const read: TestAgent<Output>["read"] = async (session = "test") => {
    const logs = new Logs(ports, agent.name);
    const messages: Page["messages"] = [];
    for (let after: string | undefined; ; ) {
      const { next, ...page } = await readPage(ports, logs, `http:${session}`, { after, url: ports.url });
      if (next === undefined) return { ...page, messages: messages as Page<Output>["messages"] };
      messages.push(...page.messages);
      after = next;
    }
  };

  const operate = async (act: Parameters<typeof requestTakeover>[3], session = "test"): Promise<void> => {
    if (!(await findSession(ports, { agent: agent.name, session: `http:${session}` })))
      throw unknownSession(`http:${session}`);
    await requestTakeover(ports, agent.name, `http:${session}`, act);
    await host.run();
  };

  return {
    async send(text, options = {}) {
      const known = (await read(options.session)).messages.length;
      await post(text, options);
      await host.run();
      const { messages } = await read(options.session);
      return messages.slice(known).flatMap(({ role, text }) => (role === "assistant" ? text : []));
    },
    post,
    read,
    async download(url) {
      const redirect = await webhookApp(ports, manifestOf(agent)).request(url);
      const location = redirect.headers.get("location");
      if (location === null) throw new Error(((await redirect.json()) as { error: Error }).error.message);
      return Buffer.from(await (await host.cloud.presigned.serve(ports.blobs, new Request(location))).arrayBuffer());
    },
    run: (until) => host.run(until),
    async fire(name) {
      await requestBeat(ports, agent, name);
      await host.run();
    },
    async trigger(name, event, { id } = {}) {
      const names = agent.triggers.map((each) => each.name);
      if (!names.includes(name))
        throw is.badOption("testAgent", `there is no trigger "${name}". The agent has ${names.join(", ") || "none"}.`);
      const { eventPattern } = agent.triggers[names.indexOf(name)]?.options ?? {};
      const miss = eventPattern && compilePattern(`Trigger "${name}"`, eventPattern)(is.isRecord(event) ? event : {});
      if (miss)
        throw is.badOption(
          "testAgent",
          `the event does not match the pattern of "${name}": ${miss}. Change either one.`,
        );
      await queueTrigger(ports, agent.name, name, event, id);
      await host.run();
    },
    async event(keyOrUrl, body) {
      const isUrl = keyOrUrl.startsWith(`${ports.url}/`);
      const request = new Request(isUrl ? keyOrUrl : `${ports.url}`, { method: "POST", body: JSON.stringify(body) });
      await (isUrl ? postCallback(ports, agent.name, request) : postEvent(ports, agent.name, keyOrUrl, request));
      await host.run();
    },
    takeover: (session) => operate({ kind: "takeover" }, session),
    reply: (text, session) => operate({ kind: "reply", text }, session),
    release: (session) => operate({ kind: "release" }, session),
    crash() {
      host.crash();
      real?.hangUp();
    },
    warnings: host.warnings,
    clock: { now: () => host.clock.now(), advance: (durationMs) => host.advance(durationMs) },
    host,
  };
}
