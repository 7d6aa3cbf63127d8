import { WakeloopError } from "../../base/errors.ts";

/** An entry of `allowHosts`, spelt as a URL spells it. Undefined if it is more than a host and a port. */
export function hostOf(entry: unknown): { name: string; port?: number } | undefined {
  if (typeof entry !== "string") return undefined;
  const [, name, port] = entry.match(/^(\[[\da-f:.]+\]|[^\s/\\:@?#*,]+)(?::(\d+))?$/i) ?? [];
  if (name === undefined || !URL.canParse(`http://${entry}`)) return undefined;
  return { name: new URL(`http://${name}`).hostname.replace(/\.$/, ""), port: port ? Number(port) : undefined };
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

/** What the model asked for or, with `from`, where a redirect points. */
export function webUrl(text: string, from?: URL): URL {
  const refusal = (problem: string): WakeloopError =>
    new WakeloopError(
      "E_WEB_URL",
      from === undefined
        ? `That ${problem}. Give one such as https://example.com/page.`
        : `${from.href} redirects to something that ${problem}. Try another source.`,
    );
  if (!URL.canParse(text, from?.href)) throw refusal("is not a whole URL");
  const url = new URL(text, from);
  if (url.protocol !== "http:" && url.protocol !== "https:") throw refusal("is not an http or https URL");
  if (url.username || url.password) throw refusal("is a URL with a user name or a password, which are never sent");
  url.hash = "";
  return url;
}
