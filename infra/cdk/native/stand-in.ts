// Bundled in place of a native package, in a function that has the agent's code and runs none of its tools.

import { promisify } from "node:util";

const LOADED = Symbol.for("wakeloop.loaded");

export function absence(name: string): Error {
  return new Error(
    `E_NATIVE: The package "${name}" has native code, which this function does not carry. Use it only while a tool or a heartbeat's check runs.`,
  );
}

/**
 * While the agent loads, it lets itself be set up, as in `sharp.cache(false)`, and answers with more of itself.
 * It throws where a real value is needed, and on any use after that.
 */
export function standIn(name: string): unknown {
  const refuse = (): never => {
    throw absence(name);
  };
  const next = (): object => (LOADED in globalThis ? refuse() : part);
  const traps: ProxyHandler<object> = {
    get(_target, key) {
      if (key === Symbol.toPrimitive || key === Symbol.iterator || key === "toJSON") return refuse;
      if (key === promisify.custom) return next();
      return typeof key === "symbol" || key === "then" || key === "__esModule" ? undefined : next();
    },
    apply: next,
    construct: next,
  };
  // A bound function can be called and constructed, and has no property that a proxy must give as it is.
  const part: object = new Proxy(Object.bind(null), { ...traps, ownKeys: refuse, has: refuse });
  // esbuild finds a CommonJS module's named exports in its own properties, or else in its prototype.
  return new Proxy(Object.bind(null), { ...traps, getPrototypeOf: () => part });
}
