import { rmSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { sendJson } from "../../../infra/local/loopback.ts";
import * as builtIn from "../../../shared/tools/index.ts";
import { mcpServer } from "../../shared/tools/mcp-server.ts";
import { sending, site } from "../../shared/tools/web/site.ts";
import { pdfWith } from "../../support/files.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource } from "../../support/processes.ts";
import { textOf } from "../../support/strict-model.ts";
import { calling, deploy, NOTE } from "./deploy.ts";

const NODE_24 = process.env.WAKELOOP_TEST_NODE24;
if (!NODE_24) console.warn(`WAKELOOP_TEST_NODE24 is not set, so the bundles run on Node ${process.version}.`);

const SECRETS = { GITHUB_TOKEN: "the-github-token", MCP_TOKEN: "the-mcp-token", EMBEDDING_KEY: "the-embedding-key" };
const LINE = "A line of the log.\n";

function matched(text, pattern) {
  expect(text).toMatch(pattern);
  return pattern.exec(text);
}

const OWN_TOOLS = `
  defineTool({ name: "dump", description: "Dump.", run: () => ${JSON.stringify(LINE)}.repeat(20_000) + "The needle." }),
  defineTool({ name: "report", description: "Report.", *run() {
    for (let page = 0; page < 40; page++) yield toolReturn("Page " + page + ".\\n" + "line\\n".repeat(1000), { category: "map" });
  } })`;

/** For each export of `wakeloop/tools` that can run on Lambda: its source, any options of the agent, and turns that use all its tools. */
const CASES = {
  async webFetch() {
    const html = await site(sending("<title>Tea</title><article><p>Oolong is <b>partly</b> oxidised.</p></article>"));
    const pdf = await site(sending(pdfWith("The first page", "The second page"), "application/pdf"));
    return {
      source: 'webFetch({ allowHosts: ["127.0.0.1"] })',
      async use(call) {
        expect(await call("web_fetch", { url: html.url })).toContain("Oolong is **partly** oxidised.");
        expect(await call("web_fetch", { url: pdf.url })).toMatch(/The first page.*The second page/s);
      },
    };
  },

  async memory() {
    const { url, requests } = await site(async (request, response) => {
      const { input } = await json(request);
      sendJson(response, 200, {
        data: input.map((text) => ({ embedding: /oolong|thirsty/.test(text) ? [1, 0] : [0, 1] })),
      });
    });
    return {
      source: "memory()",
      options: `embeddingModel: { id: "e", baseUrl: "${url}", apiKey: secret("EMBEDDING_KEY") },`,
      async use(call) {
        const [, id] = matched(await call("remember", { text: "Likes oolong." }), /^Remembered as (\w+)\.$/);
        // The first is found by its meaning alone, and the second by its word.
        for (const query of ["thirsty", "likes"])
          expect(await call("recall", { query })).toMatch(/Found 1 of 1.*Likes oolong/s);
        expect(await call("forget", { id })).toBe("Forgotten.");
        expect(await call("recall", { query: "oolong" })).toContain("Nothing is remembered");
        const keys = new Set(requests.map(({ headers }) => headers.authorization));
        expect(keys).toEqual(new Set([`Bearer ${SECRETS.EMBEDDING_KEY}`]));
      },
    };
  },

  reminders: () => ({
    source: "reminders()",
    async use(call, { schedules }) {
      const [, id] = /Created (\w+):/.exec(await call("create_reminder", { text: "Stretch.", cron: "0 9 * * 1-5" }));
      expect([...schedules.values()]).toMatchObject([{ expression: "cron(0 9 ? * MON-FRI *)" }]);
      expect(await call("list_reminders")).toContain(`${id}: "Stretch."`);
      expect([await call("cancel_reminder", { id }), schedules.size]).toEqual(["Cancelled.", 0]);
    },
  }),

  async gitDiff() {
    const answers = {
      "/repos/acme/site/pulls/7": { head: { sha: "1111" }, base: { sha: "0000" }, changed_files: 1 },
      "/repos/acme/site/pulls/7/files": [
        { filename: "tea.ts", status: "modified", additions: 1, deletions: 1, patch: "@@ -1 +1 @@\n-green\n+oolong" },
      ],
    };
    const { url } = await site(({ url, headers }, response) =>
      headers.authorization === `Bearer ${SECRETS.GITHUB_TOKEN}`
        ? sendJson(response, 200, answers[url.split("?")[0]])
        : sendJson(response, 401, { message: "Bad credentials" }),
    );
    return {
      source: `gitDiff({ github: { token: secret("GITHUB_TOKEN"), repositories: ["acme/site"], apiUrl: "${url}" } })`,
      async use(call) {
        expect(await call("git_diff", { repository: "acme/site", pullRequest: 7 })).toMatch(/b\/tea\.ts.*\+oolong/s);
      },
    };
  },

  skills() {
    const folder = folderWith({
      "tea/SKILL.md": "---\nname: tea\ndescription: Brew tea.\n---\nWarm the pot.",
      "tea/times.csv": "oolong,3",
    });
    return {
      source: `skills({ folder: ${JSON.stringify(folder)} })`,
      async use(call, { model }) {
        rmSync(join(folder, "tea"), { recursive: true });
        expect(await call("load_skill", { name: "tea" })).toMatch(/Warm the pot.*times\.csv/s);
        expect(await call("load_skill", { name: "tea", file: "times.csv" })).toContain("oolong,3");
        expect(model.requests.at(-1).messages[0].content).toContain("- tea: Brew tea.");
      },
    };
  },

  // It has the embedding model of memory's case, to which oolong is what the thirsty want.
  knowledge() {
    const folder = folderWith({
      "help/tea.md": "# Kinds\nWe sell oolong.",
      "help/post.pdf": pdfWith("Parcels go by rail"),
    });
    return {
      source: `knowledge({ folder: ${JSON.stringify(join(folder, "help"))} })`,
      async use(call) {
        rmSync(join(folder, "help"), { recursive: true });
        expect(await call("search_knowledge", { query: "parcel" })).toContain("[post.pdf, page 1]\nParcels go by rail");
        expect(await call("search_knowledge", { query: "thirsty" })).toContain("[tea.md › Kinds]\nWe sell oolong.");
      },
    };
  },

  runCode: () => ({
    source: "runCode()",
    async use(call) {
      const code = "return (await tools.dump()).split('\\n').length;";
      expect(await call("run_code", { code })).toContain("20001");
    },
  }),

  async mcp() {
    const server = await mcpServer(["brew"]);
    return {
      source: `await mcp({ name: "pot", url: "${server.url}", token: secret("MCP_TOKEN") })`,
      async use(call) {
        expect(await call("pot_brew")).toContain("brew ran");
        const { headers } = server.requests.find(({ method }) => method === "tools/call");
        expect(headers.authorization).toBe(`Bearer ${SECRETS.MCP_TOKEN}`);
      },
    };
  },
};

test("every export of wakeloop/tools has a case here, unless it cannot run on Lambda", () => {
  // These two wait, and wait-scenarios.ts runs them on the bundles.
  const covered = [...Object.keys(CASES), "agentTool", "handoff"];
  expect(Object.keys(builtIn).filter((name) => !covered.includes(name))).toEqual(["workspace"]);
  expect([builtIn.workspace({ root: "." })].flat().filter(({ localOnly }) => !localOnly)).toEqual([]);
});

test("the bundles run a turn with every built-in tool, and read a large output", async () => {
  const cases = await Promise.all(Object.values(CASES).map((start) => start()));
  const tools = [...cases.map(({ source }) => source), OWN_TOOLS].join(", ");
  const options = cases.map(({ options }) => options).join("");
  const prelude = 'import { knowledge, mcp, memory, runCode, skills, webFetch } from "wakeloop/tools";';
  const agent = await deploy((model) => agentSource({ prelude, tools, model, options }), { secrets: SECRETS });
  const called = new Set();
  const callIn = (session) => (name, input) => {
    called.add(name);
    return agent.ask(session, calling(name, input));
  };
  for (const [index, { use }] of cases.entries()) await use(callIn(`case-${index}`), agent);

  const [id] = /call_[0-9a-f]{24}/.exec(await callIn("large")("dump"));
  expect(await callIn("large")("read_result", { id, search: "needle" })).toContain("The needle.");

  const notes = (await callIn("reading")("report")).split(NOTE).length - 1;
  const batches = agent.model.requests.filter(({ tools }) => tools === undefined).map(textOf);
  expect(notes).toBeGreaterThan(2);
  expect(batches).toHaveLength(notes);
  expect(batches.join().match(/^Page \d+\.$/gm)).toEqual(Array.from({ length: 40 }, (_, page) => `Page ${page}.`));

  const offered = agent.model.requests.flatMap(({ tools = [] }) => tools.map((tool) => tool.function.name));
  expect(new Set(offered)).toEqual(called);
  for (const name of ["webhook", "step", "tool"])
    expect(agent.functions[name].processes[0].version).toMatch(NODE_24 ? /^v24\./ : process.version);
  await agent.expectNoDenialOrLeak();
});
