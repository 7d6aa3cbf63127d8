import { domainToUnicode } from "node:url";

/** What can follow a host in an address as people and tools write one. */
const REST = /[^\s<>"`\\]{0,8192}/y;
/** Where an address may end although no space follows: at a bracket, a separator, or the next script. */
const ENDS = /[)\]',;|]|(?<=[!-~])[^!-~]|[\u3000-\u303f\uff00-\uff20]|$/g;
const ENDS_MAX = 16;
const PUNCTUATION = ".,;:!?*_~";

/** Whether `address` stands whole in `text`, with or without its scheme. A part of a longer address does not. */
export function holdsAddress(text: string, address: string): boolean {
  const url = URL.parse(/^https?:/i.test(address) ? address : `https://${address}`);
  if (url === null || url.hostname === "" || url.username + url.password !== "") return false;
  const hosts = [url.hostname, domainToUnicode(url.hostname)].map((host) => host.replace(/[.[\]$*+(){}]/g, "\\$&"));
  const wanted = requestOf(url);
  for (const { 0: host, index } of text.matchAll(new RegExp(`(?<![\\w.@%-])(?:${hosts.join("|")})`, "gi"))) {
    REST.lastIndex = index + host.length;
    const rest = REST.exec(text)?.[0] ?? "";
    for (const { index: end } of [...rest.matchAll(ENDS)].slice(0, ENDS_MAX)) {
      let trimmed = end;
      while (trimmed > 0 && PUNCTUATION.includes(rest.charAt(trimmed - 1))) trimmed -= 1;
      const found = [end, trimmed].map((to) => URL.parse(`${url.protocol}//${host}${rest.slice(0, to)}`));
      if (found.some((each) => each !== null && requestOf(each) === wanted)) return true;
    }
  }
  return false;
}

/** All that a server learns from an address. It is never sent the fragment. */
function requestOf({ host, pathname, search }: URL): string {
  return host + pathname.replace(/\/$/, "") + search;
}
