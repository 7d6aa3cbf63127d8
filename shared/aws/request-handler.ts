import http from "node:http";
import https from "node:https";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { dropIdleSockets } from "../base/idle-sockets.ts";

const CONNECT_MS = 3000;
/** S3 is the first to close an idle connection, after about 20 s. */
const IDLE_MS_MAX = 15_000;

/** The SDK's handler, for a process that Lambda freezes. */
export class RequestHandler extends NodeHttpHandler {
  readonly #agents: http.Agent[];

  /** `socketTimeout` is the longest silence, also within a body. Without it, one dead socket would use up the invocation. */
  constructor(socketTimeout: number) {
    const [httpAgent, httpsAgent] = [new http.Agent({ keepAlive: true }), new https.Agent({ keepAlive: true })];
    super({ connectionTimeout: CONNECT_MS, socketTimeout, httpAgent, httpsAgent });
    this.#agents = [httpAgent, httpsAgent];
  }

  override handle(...args: Parameters<NodeHttpHandler["handle"]>): ReturnType<NodeHttpHandler["handle"]> {
    for (const agent of this.#agents) dropIdleSockets(agent, IDLE_MS_MAX);
    return super.handle(...args);
  }
}
