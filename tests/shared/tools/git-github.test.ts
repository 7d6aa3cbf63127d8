import { expect, onTestFinished, test, vi } from "vitest";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { runTool, secret } from "../../../shared/index.ts";
import { gitDiff } from "../../../shared/tools/index.ts";
import { collect } from "../../support/agents.ts";
import { emulated } from "../../support/emulator.ts";

const TOKEN = "ghp_hush";
const PULL = { repository: "acme/site", pullRequest: 7 };
const RANGE = { repository: "acme/site", from: "main", to: "fix/#1%中" };
const PATCH = "@@ -1 +1 @@\n-a\n+b";

const file = (filename, rest) => ({ filename, status: "modified", additions: 1, deletions: 1, patch: PATCH, ...rest });
const many = (length) => Array.from({ length }, (_, index) => file(`src/${index}.ts`));
const summaries = (parts) => parts.filter(({ category }) => category === "map").map(({ summary }) => summary);

function toolAt(apiUrl, options) {
  vi.stubEnv("DIFF_TOKEN", TOKEN);
  onTestFinished(() => vi.unstubAllEnvs());
  return gitDiff({ github: { token: secret("DIFF_TOKEN"), repositories: ["acme/site", "Ana/*"], apiUrl }, ...options });
}

/** Knows one pull request and one comparison, with GitHub's paging and caps, and refuses all else. */
async function github(files, { before, ...options } = {}) {
  const state = { files, head: "1111", requests: [] };
  const server = await serve(0, ({ method, url, headers }, response) => {
    state.requests.push(url);
    if (before?.(url, response, state)) return;
    if (headers.authorization !== `Bearer ${TOKEN}`) return sendJson(response, 401, { message: "Bad credentials" });
    if (method !== "GET" || !headers["user-agent"] || headers.accept !== "application/vnd.github+json")
      return sendJson(response, 400, { message: "Bad request" });
    const { pathname, searchParams } = new URL(url, server.url);
    const [size, page] = [Math.min(searchParams.get("per_page") ?? 30, 100), searchParams.get("page") ?? 1];
    const body = {
      "pulls/7": { head: { sha: state.head }, base: { sha: "0000" }, changed_files: state.files.length },
      "pulls/7/files": state.files.slice(0, 3000).slice((page - 1) * size, page * size),
      "compare/main...fix%2F%231%25%E4%B8%AD": { files: page > 1 ? [] : state.files.slice(0, 300) },
    }[pathname.split("/api/v3/repos/acme/site/")[1]];
    sendJson(response, body ? 200 : 404, body ?? { message: "Not Found" });
  });
  onTestFinished(server.close);
  const tool = toolAt(`${server.url}/api/v3/`, options);
  const resume = async (input, cursor) => {
    const [run, parts] = [
      tool.run(input, { cursor, secrets: { token: TOKEN }, signal: new AbortController().signal }),
      [],
    ];
    for (let next = { done: false }; !next.done; parts.push(next.value)) next = await run.next();
    return parts;
  };
  return Object.assign(state, { read: (input) => collect(runTool(tool, input)), resume });
}

test.each([PULL, RANGE])("%j comes as one patch a file, and those that GitHub left out are named", async (input) => {
  const none = { patch: undefined, additions: 0, deletions: 0 };
  const files = [
    file("新 [1].md", { status: "added" }),
    file("gone\n", { status: "removed" }),
    file("lib/b", { ...none, status: "renamed", previous_filename: "src/b" }),
    file("src/logo.png", none),
    file("srcs/big.sql", { patch: undefined, additions: 90_000 }),
    file("src/a.lock"),
  ];
  const { read } = await github(files, { excludes: ["*.lock"] });
  const parts = await read(input);
  expect(parts.map(({ summary, origin }) => [summary, origin])).toEqual([
    ["新 [1].md (+1 -1)", `diff --git a/新 [1].md b/新 [1].md\n--- /dev/null\n+++ b/新 [1].md\n${PATCH}\n`],
    ["gone\n (+1 -1)", `diff --git "a/gone\\n" "b/gone\\n"\n--- "a/gone\\n"\n+++ /dev/null\n${PATCH}\n`],
    ["src/b → lib/b (+0 -0)", expect.stringMatching(/rename from src\/b\nrename to lib\/b.*binary/s)],
    ["src/logo.png (+0 -0, no patch)", expect.stringContaining("left out")],
    ["srcs/big.sql (+90000 -1, no patch)", expect.stringContaining("left out")],
    [
      "GitHub left out the patch of 2 files: src/logo.png, srcs/big.sql.",
      expect.stringMatching(/big\.sql.*all that could be read.*bilingual/s),
    ],
  ]);
  expect(summaries(await read({ ...input, paths: ["src/"] }))).toEqual(summaries(parts).slice(2, 4));
  await expect(read({ ...input, paths: ["*.md"] })).rejects.toThrow(/no changes.*not patterns/);
});

test.each([
  [PULL, 250, 250, /^You have now/],
  [PULL, 3000, 3000, /^You have now/],
  [PULL, 3001, 3000, /^The list is cut short.*3,000 files of 3,001/],
  [RANGE, 299, 299, /^You have now/],
  [RANGE, 301, 300, /^The list may be cut short.*300 files/],
])("%j with %i files gives %i, and says whether that is all", async (input, total, given, closing) => {
  const parts = await (await github(many(total))).read(input);
  expect(summaries(parts)).toEqual(many(given).map(({ filename }) => `${filename} (+1 -1)`));
  expect(parts.at(-1).origin).toMatch(closing);
});

test.each([PULL, RANGE])("%j resumes from any cursor, unless it has changed", async (input) => {
  const hub = await github([file("a.lock"), file("a.png", { patch: undefined }), ...many(298)], {
    excludes: ["*.lock"],
  });
  const whole = await hub.read(input);
  for (const at of [0, 97, 98, 99, 298]) {
    hub.requests.length = 0;
    expect(await hub.resume(input, whole[at].cursor)).toEqual(whole.slice(at + 1));
    expect(hub.requests.some((url) => url.endsWith("&page=1"))).toBe(input === PULL && at < 98);
  }
  Object.assign(hub, { head: "2222", files: many(300) });
  await expect(hub.resume(input, whole[5].cursor)).rejects.toThrow(/changed.*Read it again/);
});

test("a push between pages is reported", async () => {
  const before = (url, _response, state) => void (url.endsWith("page=2") && Object.assign(state, { head: "2222" }));
  await expect((await github(many(150), { before })).read(PULL)).rejects.toThrow(
    /pull request 7 of acme\/site changed/,
  );
});

test.each([
  [401, {}, `Bad ${TOKEN}`, /401 \(Bad \[token\]\).*replace it/],
  [404, {}, "Not Found", /did not find pull request 7 of acme\/site.*token needs/],
  [403, {}, "Resource not accessible", /refused.*not accessible/],
  [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1900000000" }, "", /rate limit.*after 2030-03-17T17:46/],
  [403, {}, "You have exceeded a secondary rate limit", /rate limit.*in 60 s/],
  [429, { "retry-after": "30" }, "", /rate limit.*in 30 s/],
  [301, { location: "/elsewhere" }, "", /has moved/],
  [502, {}, undefined, /502.*Try again later/],
  [200, {}, "Welcome", /Check the tool's "apiUrl"/],
])("HTTP %i with %j is explained, and nothing more is asked", async (status, headers, message, error) => {
  const before = (_url, response) => response.writeHead(status, headers).end(JSON.stringify({ message }));
  const hub = await github([], { before });
  await expect(hub.read(PULL)).rejects.toThrow(error);
  expect(hub.requests).toHaveLength(1);
});

test("arguments that name another repository or another path send nothing", async () => {
  const hub = await github(many(1));
  for (const repository of [
    "acme/other",
    "acme/site/",
    "ana/..",
    "ana/*",
    "ana/x/../../b",
    "ana/x?y",
    "ana/%2e%2e",
    null,
  ])
    await expect(hub.read({ ...PULL, repository })).rejects.toThrow(/from: acme\/site, Ana\/\*/);
  for (const to of ["../../../user", "a...b", ".", "fork:main", "a?b", "a\\b", "a\nb", "\ud800"])
    await expect(hub.read({ ...RANGE, to })).rejects.toThrow(/is not a revision/);
  for (const input of [
    { ...PULL, ...RANGE },
    { ...RANGE, to: null },
  ])
    await expect(hub.read(input)).rejects.toThrow(/Give either/);
  await expect(hub.read({ ...PULL, pullRequest: "7/../8" })).rejects.toThrow(/pullRequest/);
  expect(hub.requests).toEqual([]);
});

test.each([
  [{ github: { repositories: [] } }, /"repositories"/],
  [{ github: { repositories: ["*/*"] } }, /"repositories"/],
  [{ github: { repositories: ["a/b"], token: TOKEN } }, /"token" is not valid/],
  [{ github: { repositories: ["a/b"], apiUrl: "example.invalid" } }, /"apiUrl"/],
  [{ github: { repositories: ["a/b"] }, projectRoot: "." }, /not both/],
  [{ github: { repositories: ["a/b"] }, excludes: [":(attr:generated)*"] }, /plain glob/],
])("%j is refused when the agent is defined", (options, error) => {
  expect(() => gitDiff(options)).toThrow(error);
});

test("a comparison and a pull request are read from an independent emulator", async () => {
  const { url, call } = await emulated("github", {
    tokens: { [TOKEN]: { login: "ana" } },
    github: { users: [{ login: "ana" }], repos: [{ owner: "ana", name: "site", auto_init: true }] },
  });
  const [{ sha }] = await call(TOKEN, "/repos/ana/site/commits");
  await call(TOKEN, "/repos/ana/site/git/refs", { ref: "refs/heads/fix/one", sha });
  await fetch(`${url}/repos/ana/site/contents/a.txt`, {
    method: "PUT",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify({ message: "Add", branch: "fix/one", content: btoa("hello\n") }),
  });
  const { number } = await call(TOKEN, "/repos/ana/site/pulls", { title: "Add", head: "fix/one", base: "main" });
  const read = (input) => collect(runTool(toolAt(url), { repository: "ana/site", ...input }));

  const [added] = await read({ from: "main", to: "fix/one" });
  expect(added).toMatchObject({ summary: "a.txt (+1 -0)", origin: expect.stringContaining("\n+hello") });
  // The emulator keeps no files for a pull request.
  await expect(read({ pullRequest: number })).rejects.toThrow(/no changes to read in pull request 1/);
  await expect(read({ pullRequest: 99 })).rejects.toThrow(/did not find/);
});

test.each([PULL, RANGE])("%j names its secret files, and withholds their content", async (input) => {
  const patch = "@@ -1 +1 @@\n-hush\n+hush2";
  const files = [
    file(".env", { patch }),
    file("tls.key", { patch, status: "removed" }),
    file("notes.txt", { patch, status: "renamed", previous_filename: "config/.env.local" }),
    file("copy.txt", { patch, status: "copied", previous_filename: ".npmrc" }),
    file("deploy", {
      patch: `@@ -0,0 +1,2 @@\n+-----BEGIN OPENSSH PRIVATE KEY-----\n+${"hush".repeat(16)}`,
      status: "added",
    }),
    file("charts/secret.yaml"),
  ];
  const parts = await (await github(files, { reveal: ["charts/*"] })).read(input);
  expect(JSON.stringify(parts)).not.toContain("hush");
  expect(summaries(parts)).toEqual([
    ...[".env", "tls.key", "config/.env.local → notes.txt", ".npmrc → copy.txt", "deploy"].map(
      (name) => `${name} (+1 -1, withheld)`,
    ),
    "charts/secret.yaml (+1 -1)",
  ]);
});
