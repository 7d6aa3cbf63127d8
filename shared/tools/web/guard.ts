import { lookup } from "node:dns/promises";
import { isIP, type Socket } from "node:net";
import ipaddr from "ipaddr.js";
import { buildConnector } from "undici";
import { WakeloopError } from "../../base/errors.ts";
import { hostOf, portOf } from "./hosts.ts";

/** All that leaves the process, so that tests can stand in for it. */
export interface Network {
  resolve(hostname: string): Promise<string[]>;
  /** Must reach one of `addresses`, and never look the name up again. */
  connect(url: URL, addresses: string[], signal: AbortSignal): Promise<Socket>;
}

export const systemNetwork: Network = {
  resolve: async (hostname) => (await lookup(hostname, { all: true })).map(({ address }) => address),
  connect(url, addresses, signal) {
    const answer = addresses.map((address) => ({ address, family: isIP(address) }));
    const connect = buildConnector({
      signal,
      autoSelectFamily: true,
      lookup: (_name, _options, done) => process.nextTick(done, null, answer),
    });
    const target = { host: url.host, hostname: bare(url.hostname), protocol: url.protocol, port: url.port };
    return new Promise((resolve, reject) => {
      connect(target, (error, socket) => (error ? reject(error) : resolve(socket)));
    });
  },
};

/** The name is looked up once, and the socket goes to the very addresses that were checked. */
export async function guardedSocket(
  url: URL,
  { allowHosts, network, signal }: { allowHosts: readonly string[]; network: Network; signal: AbortSignal },
): Promise<Socket> {
  const hostname = bare(url.hostname);
  const addresses = isIP(hostname) ? [hostname] : await network.resolve(hostname);
  signal.throwIfAborted();
  if (!isAllowed(url, allowHosts) && !addresses.every(isPublic)) {
    throw new WakeloopError(
      "E_WEB_REFUSED",
      `${url.host} is a private, loopback, link-local or reserved address. ` +
        `Only the agent's owner can allow it, with webFetch({ allowHosts: ["${url.host}"] }).`,
    );
  }
  return network.connect(url, addresses, signal);
}

function isAllowed(url: URL, allowHosts: readonly string[]): boolean {
  const wanted = hostOf(url.hostname)?.name;
  return allowHosts
    .map(hostOf)
    .some((host) => host !== undefined && host.name === wanted && (host.port ?? portOf(url)) === portOf(url));
}

/** Where an IPv6 address carries the IPv4 one that it leads to: mapped, NAT64 and 6to4. */
const IPV4_OFFSETS = { "::ffff:0:0/96": 12, "64:ff9b::/96": 12, "2002::/16": 2 };

function isPublic(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address.kind() === "ipv4") return address.range() === "unicast";
  // The parser reads the obsolete ::1.2.3.4 as if it were mapped.
  if (/^::\d+\./.test(text)) return false;
  const isIn = (range: string): boolean => address.match(ipaddr.parseCIDR(range));
  const [, offset] = Object.entries(IPV4_OFFSETS).find(([range]) => isIn(range)) ?? [];
  if (offset === undefined) return isIn("2000::/3") && address.range() === "unicast";
  return ipaddr.fromByteArray(address.toByteArray().slice(offset, offset + 4)).range() === "unicast";
}

function bare(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, "");
}
