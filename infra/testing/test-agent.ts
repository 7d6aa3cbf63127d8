import type { Agent } from "../../shared/agent/define-agent.ts";
import * as is from "../../shared/agent/options.ts";
import { parseImages } from "../../shared/channels/http/images.ts";
import { type Page, readPage } from "../../shared/channels/http/page.ts";
import { requestBeat, submit } from "../../shared/channels/http/request.ts";
import { Logs } from "../../shared/storage/log.ts";
import { MemoryHost } from "../memory/host.ts";
import type { ScriptedModel } from "./scripted-model.ts";

export interface TestAgentOptions {
  model: ScriptedModel;
  /** The values of the tools' secrets, by name. The environment is never read. */
  secrets?: Readonly<Record<string, string>>;
  /** Answers `ctx.embed` with a vector for each text. Without it, the agent has no embedding model. */
  embed?(texts: string[]): number[][] | Promise<number[][]>;
}

interface SendOptions {
  /** Defaults to "test", which other sessions know as `http:test`. */
  session?: string;
  user?: string;
  id?: string;
  /** As data URLs. */
  images?: string[];
}

/** An agent in memory, on a fake clock. Each step and each call starts from storage, as a new process would. */
export interface TestAgent {
  /** Sends a message, runs until nothing is left to do, and returns the session's new replies. */
  send(text: string, options?: SendOptions): Promise<string[]>;
  /** Queues a message, and runs nothing. */
  post(text: string, options?: SendOptions): Promise<void>;
  /** Runs until `until` holds, or without it until nothing is left to do. */
  run(until?: () => unknown): Promise<void>;
  /** What `GET /v1/sessions/{id}/messages` would answer, in one page. */
  read(session?: string): Promise<Omit<Page, "next">>;
  /** Fires a heartbeat now, as `POST /v1/heartbeats/{name}` does, and runs until nothing is left to do. */
  fire(heartbeat: string): Promise<void>;
  /** Kills every running step and call. Their messages come back, as they would on AWS. */
  crash(): void;
  /** It skips ahead over the agent's own waits, and keeps real time while a tool or the model is at work. */
  readonly clock: {
    now(): number;
    /** Lets this much time pass at once, running whatever falls due. */
    advance(durationMs: number): Promise<void>;
  };
  /** @internal */
  readonly host: MemoryHost;
}

export function testAgent(agent: Agent, options: TestAgentOptions): TestAgent {
  is.checkOptions("testAgent", options, {
    model: { ...is.anObject, expected: "what scriptedModel([…]) returns" },
    secrets: is.optional(is.anObject),
    embed: is.optional(is.aFunction),
  });
  const { model, secrets = {}, embed } = options;
  const embedder: Agent["embedder"] =
    embed && (async (texts) => ({ model: agent.embeddingModel?.id ?? "test", vectors: await embed(texts) }));
  const host = new MemoryHost({ ...agent, embedder }, model.model, secrets);
  const ports = host.cloud.ports();

  const post: TestAgent["post"] = async (text, given = {}) => {
    const aName = is.optional(is.aString);
    const someImages = is.optional(is.listOf(is.aString.test, "a list of data URLs"));
    is.checkOptions("testAgent, a message", given, { session: aName, user: aName, id: aName, images: someImages });
    const { session = "test", images, ...rest } = given;
    await submit(
      ports,
      { agent: agent.name, session: `http:${session}` },
      { text, images: parseImages(images), ...rest },
    );
  };

  const read: TestAgent["read"] = async (session = "test") => {
    const logs = new Logs(ports, agent.name);
    const messages: Page["messages"] = [];
    for (let after: string | undefined; ; ) {
      const { next, ...page } = await readPage(ports, logs, `http:${session}`, { after });
      if (next === undefined) return { ...page, messages };
      messages.push(...page.messages);
      after = next;
    }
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
    run: (until) => host.run(until),
    async fire(name) {
      await requestBeat(ports, agent, name);
      await host.run();
    },
    crash: () => host.crash(),
    clock: { now: () => host.clock.now(), advance: (durationMs) => host.advance(durationMs) },
    host,
  };
}
