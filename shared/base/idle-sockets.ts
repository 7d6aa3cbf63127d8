import type { Agent } from "node:http";
import type { Socket } from "node:net";

const watched = new WeakSet<Agent>();
const idleSinceMs = new WeakMap<Socket, number>();

/**
 * To be called before each request. While Lambda has a process frozen, its connections are cut and nothing tells it: no
 * timer runs, and no packet comes. So a socket's age is judged by the wall clock. The default limit is the socket's
 * `timeout`, which is Node's own or a lower one that the server announced.
 */
export function dropIdleSockets(agent: Agent, idleMsMax?: number): void {
  if (!watched.has(agent)) watched.add(agent.on("free", (socket: Socket) => idleSinceMs.set(socket, Date.now())));
  for (const socket of Object.values(agent.freeSockets ?? {}).flatMap((sockets) => sockets ?? []))
    if (Date.now() - (idleSinceMs.get(socket) ?? 0) > (idleMsMax ?? socket.timeout ?? 0)) socket.destroy();
}
