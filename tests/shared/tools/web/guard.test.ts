import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { download } from "../../../../shared/tools/web/download.ts";
import { systemNetwork } from "../../../../shared/tools/web/guard.ts";
import { webUrl } from "../../../../shared/tools/web/hosts.ts";
import { webFetch } from "../../../../shared/tools/web/web-fetch.ts";
import { partsAt, sending, site, textFrom } from "./site.ts";

const PUBLIC = "93.184.215.14";

/** Whatever address is asked for, the socket goes to the test's own server. `/?to=URL` redirects. */
async function stubbed({ resolve = () => [PUBLIC], ...options } = {}) {
  const { port, requests } = await site((request, response) => {
    const location = new URL(request.url, "http://site.test").searchParams.get("to");
    response.writeHead(location ? 302 : 200, location ? { location } : {}).end("Hello.");
  });
  const dialled = [];
  const network = {
    resolve: async (name) => resolve(name),
    async connect(_url, addresses) {
      dialled.push(...addresses);
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect");
      return socket;
    },
  };
  const settings = { allowHosts: [], bytesMax: 100, timeoutSeconds: 60, signal: new AbortController().signal };
  const get = async (url) => String((await download(webUrl(url), { ...settings, ...options, network })).bytes);
  return { get, dialled, requests };
}

const via = (url) => `http://site.test/?to=${encodeURIComponent(url)}`;

const CLOSED = `127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.7.7 100.64.0.1
  192.0.0.8 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd12::1 fec0::1 ff02::1 2001:db8::1
  ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 ::8.8.8.8 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b::169.254.7.7 64:ff9b:1::808:808
  2002:7f00:1:: 2002:c0a8:101::1 2001:0:808:808::1`.split(/\s+/);
const hostFor = (address) => (address.includes(":") ? `[${address}]` : address);

test.each(CLOSED)(
  "%s is never dialled: as a host, as one of a name's answers, or after a redirect",
  async (address) => {
    const { get, dialled } = await stubbed({
      resolve: (name) => (name === "site.test" ? [PUBLIC] : [PUBLIC, address]),
    });
    for (const url of [`http://${hostFor(address)}/`, "https://inner.test/"]) {
      await expect(get(url)).rejects.toThrow("E_WEB_REFUSED");
      await expect(get(via(url))).rejects.toThrow("E_WEB_REFUSED");
    }
    expect(dialled).toEqual([PUBLIC, PUBLIC]);
  },
);

test.each(["2130706433", "0x7f000001", "0177.0.0.1", "127.1", "0", "127.0.0.1.", "%31%32%37.0.0.1", "①②⑦。0。0。1"])(
  "the numeric host %s is refused",
  async (host) => {
    const { get, dialled } = await stubbed();
    await expect(get(`http://${host}/`)).rejects.toThrow("E_WEB_REFUSED");
    expect(dialled).toEqual([]);
  },
);

test.each([PUBLIC, "172.32.0.1", "2606:4700::1", "::ffff:808:808", "64:ff9b::808:808", "2002:808:808::1"])(
  "the public address %s is let through",
  async (address) => {
    const { get, dialled, requests } = await stubbed({ resolve: () => [address] });
    expect([await get("http://site.test/"), await get(`http://${hostFor(address)}/`)]).toEqual(["Hello.", "Hello."]);
    expect([dialled, requests[0].headers.host]).toEqual([[address, address], "site.test"]);
  },
);

test("a name whose answer changes is looked up once a hop, and only the checked answer is dialled", async () => {
  const resolve = vi.fn(() => ["10.0.0.1"]).mockReturnValueOnce([PUBLIC]);
  const { get, dialled } = await stubbed({ resolve });
  await expect(get(via("/again"))).rejects.toThrow("E_WEB_REFUSED");
  expect([dialled, resolve.mock.calls.length]).toEqual([[PUBLIC], 2]);
});

test.each([
  ["wiki.internal", "http://WIKI.internal.:9/", true],
  ["Wiki.Internal:8080", "http://wiki.internal:8080/", true],
  ["wiki.internal:80", "http://wiki.internal/", true],
  ["wiki.internal:443", "https://wiki.internal/", true],
  ["[0::1]:81", "http://[::1]:81/", true],
  ["wiki.internal:80", "https://wiki.internal/", false],
  ["wiki.internal:8080", "http://wiki.internal:8081/", false],
  ["wiki.internal", "http://a.wiki.internal/", false],
  ["wiki.internal", "http://wiki.internal/?to=http://10.0.0.1/", false],
])("allowing %s, %s is fetched: %s", async (entry, url, isFetched) => {
  const { get } = await stubbed({ allowHosts: [entry], resolve: () => ["10.0.0.1"] });
  expect(await get(url).catch(({ code }) => code)).toBe(isFetched ? "Hello." : "E_WEB_REFUSED");
});

test.each(["file:///notes.txt", "ftp://site.test/", "data:,a", "http://ana:hunter2@site.test/", "http://["])(
  "%s is refused, also as a redirect's target",
  async (url) => {
    const { get, dialled } = await stubbed();
    for (const each of [url, via(url)]) await expect(get(each)).rejects.toThrow("E_WEB_URL");
    expect(dialled).toEqual([PUBLIC]);
  },
);

test("a look-up that never ends is timed out, one that fails is explained, and a stop ends either", async () => {
  const never = () => new Promise(() => {});
  const missing = () => Promise.reject(Object.assign(new Error("getaddrinfo"), { code: "ENOTFOUND" }));
  const stop = new AbortController();
  for (const [options, message] of [
    [{ resolve: never, timeoutSeconds: 0.05 }, "E_WEB_TIMEOUT"],
    [{ resolve: missing }, "there is no such host"],
    [{ resolve: () => stop.abort(new Error("Stopped.")) ?? never(), signal: stop.signal }, /^Stopped/],
  ]) {
    await expect((await stubbed(options)).get("http://site.test/")).rejects.toThrow(message);
  }
});

test.each(["http", "https"])("the real connector dials the address that it is given, over %s", async (scheme) => {
  const server = createServer((socket) => socket.once("data", (data) => socket.destroy().server.emit("sent", data)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const url = new URL(`${scheme}://pinned.invalid:${server.address().port}`);
  systemNetwork.connect(url, ["127.0.0.1"], new AbortController().signal).then(
    (socket) => socket.end("plain"),
    () => {},
  );
  // A TLS greeting names the host, which is what the certificate is checked against.
  expect(String(await once(server, "sent"))).toContain(scheme === "http" ? "plain" : "pinned.invalid");
});

test("by default the tool refuses loopback, and says how to allow it", async () => {
  const { url, port, requests } = await site(sending("Private."));
  await expect(partsAt(url, { allowHosts: undefined })).rejects.toThrow(`allowHosts: ["127.0.0.1:${port}"]`);
  await expect(partsAt(`http://localhost:${port}`)).rejects.toThrow("E_WEB_REFUSED");
  expect(requests).toEqual([]);
});

test("a proxy in the environment is not used", async () => {
  const proxy = await site(sending("Proxied."));
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ["http_proxy", "HTTP_PROXY", "ALL_PROXY"]) vi.stubEnv(name, proxy.url);
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
  expect(await textFrom(sending("Direct."))).toContain("Direct.");
  expect(proxy.requests).toEqual([]);
});

test.each(["http://wiki.internal", "wiki.internal/docs", "*.internal", "10.0.0.0/8", "::1", "a:99999", "", 7])(
  "%j in allowHosts is refused at once",
  (entry) => expect(() => webFetch({ allowHosts: [entry] })).toThrow(/"allowHosts" is .* It must be a list of hosts/),
);
