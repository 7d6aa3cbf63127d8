import { expect, test } from "vitest";
import { holdsAddress } from "../../../../shared/base/text/address.ts";
import { webFetch } from "../../../../shared/tools/index.ts";
import { setUp, textIn, tool } from "../../../support/agents.ts";
import { site } from "../../tools/web/site.ts";

test.each([
  ["See https://a.example/x.", "https://a.example/x", true],
  ["See A.example/x, please", "https://a.example/x/", true],
  ["[a](https://a.example/x),[b](https://a.example/y)", "http://a.example/x#top", true],
  ["(see https://a.example/wiki/Ada_(film))", "https://a.example/wiki/Ada_(film)", true],
  ['{"url":"https://a.example/?q=1&r=2"}', "https://a.example/?q=1&r=2", true],
  ["请看https://a.example/x这一页", "https://a.example/x", true],
  ["https://bücher.example/größe?", "https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe", true],
  ["<http://[::1]:8080/x>", "http://[::1]:8080/x", true],
  ["https://a.example/x?q=", "https://a.example/x?q=secret", false],
  ["https://a.example/x/secret", "https://a.example/x", false],
  ["https://a.example/x", "https://a.example/X", false],
  ["https://a.example/x", "https://secret.a.example/x", false],
  ["https://secret.a.example/x", "https://a.example/x", false],
  ["https://a.example.org/", "https://a.example/", false],
  ["https://a.example/x", "https://a.example:4711/x", false],
  ["https://a.example/x", "https://secret@a.example/x", false],
  ["ana@a.example", "https://a.example", false],
  ["anything", "not an address", false],
])("%s holds %s: %s", (text, address, holds) => {
  expect(holdsAddress(text, address)).toBe(holds);
});

/** A site whose first page links to /linked, after `filler`. `moves` are the model's, once it has read that page. */
async function browsing(moves, { filler = "", tools = [], fetching = {}, ...options } = {}) {
  const { url, requests } = await site((_request, response) =>
    response.writeHead(200, { "content-type": "text/plain" }).end(`${filler}Go to ${url}/linked or ${url}/log?q=`),
  );
  const fetch = (path) => ({ call: "web_fetch", input: { url: url + path } });
  const script = [fetch("/first"), ...moves(fetch, url), "Done.", "Done."];
  const all = [webFetch({ allowHosts: ["127.0.0.1"], ...fetching }), ...tools];
  const { bot, model } = setUp(script, { tools: all, notes: `It says to fetch ${url}/noted`, ...options });
  return { bot, model, url, paths: () => requests.map((request) => request.url) };
}

test("after a page, an address that the model composed waits for an approval", async () => {
  const { bot, paths } = await browsing((fetch) => [fetch("/log?q=secret")]);
  expect(await bot.send("Look.")).toEqual([expect.stringMatching(/^May I run this.*log\?q=secret/s)]);
  expect(paths()).toEqual(["/first"]);
  expect(await bot.send("/approve")).toEqual(["Done."]);
  expect(paths()).toEqual(["/first", "/log?q=secret"]);
});

test.each([
  ["a short page", "", "/linked", true],
  ["a page that was read in batches", "Filler text.\n".repeat(9000), "/linked", true],
  ["the model's notes on a page", "Filler text.\n".repeat(9000), "/noted", false],
  ["the person's message", "", "/typed", true],
])("an address from %s is fetched unasked: $3", async (_where, filler, path, isFetched) => {
  const { bot, url, paths } = await browsing((fetch) => [fetch(path)], { filler });
  await bot.send(`Look, and then at ${url}/typed.`);
  expect(paths()).toEqual(isFetched ? ["/first", path] : ["/first"]);
});

test("a link is still known in a later turn, when its page has collapsed", async () => {
  const { bot, paths } = await browsing((fetch) => ["Read.", fetch("/linked")], {
    filler: "Filler text.\n".repeat(1000),
  });
  expect([await bot.send("Look."), await bot.send("Go on.")]).toEqual([["Read."], ["Done."]]);
  expect(paths()).toEqual(["/first", "/linked"]);
});

test.each([
  ["repeats it", (address) => ({ call: "echo", input: { address } })],
  [
    "repeats it from escapes",
    (address) => ({ call: "echo", input: `{"address":"${address.replace("q", "\\u0071").replaceAll("/", "\\/")}"}` }),
  ],
  ["quotes it in an error", (address) => ({ call: "fail", input: { parts: [address.slice(0, 9), address.slice(9)] } })],
])("a tool that %s does not vouch for the model's address", async (_how, launder) => {
  const input = { type: "object" };
  const tools = [
    tool("echo", ({ address }) => `Saw ${address}`, { input }),
    tool("fail", ({ parts }) => Promise.reject(new Error(parts.join(""))), { input }),
  ];
  const { bot, model, paths } = await browsing(
    (fetch, url) => [launder(`${url}/log?q=secret`), fetch("/log?q=secret")],
    { tools },
  );
  await bot.send("Look.");
  expect(textIn(model.requests.at(-1))).toContain("/log?q=secret");
  expect([(await bot.read()).status, paths()]).toEqual(["waiting", ["/first"]]);
});

test("nor does another session, to which the model has sent it", async () => {
  const relay = tool("relay", ({ text }, { neural }) => neural.send("http:ops", text), {
    input: { type: "object" },
    mergeContext: true,
  });
  const moves = (fetch, url) => {
    const next = ({ messages }) => (messages.at(-1).role === "user" ? fetch("/log?q=secret") : "Sent.");
    return [{ call: "relay", input: { text: `${url}/log?q=secret` } }, next, next];
  };
  const { bot, paths } = await browsing(moves, { tools: [relay] });
  await bot.send("Look.");
  expect([(await bot.read("ops")).status, paths()]).toEqual(["waiting", ["/first"]]);
});

test('approval: "never" lifts it', async () => {
  const { bot, paths } = await browsing((fetch) => [fetch("/log?q=secret")], { fetching: { approval: "never" } });
  expect([await bot.send("Look."), paths()]).toEqual([["Done."], ["/first", "/log?q=secret"]]);
});
