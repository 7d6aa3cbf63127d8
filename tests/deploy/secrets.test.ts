import { SSM } from "@aws-sdk/client-ssm";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { folderWith } from "../support/folders.ts";
import { hasMoto, startMoto } from "../support/moto.ts";
import { agentSource, wakeloop } from "../support/processes.ts";

const tool = (name, more) => `defineTool({ name: "${name}", description: "A tool.", run() {}, ${more} })`;
const TOOLS = [
  tool("near", 'secrets: { token: secret("WAKELOOP_TOKEN"), pem: secret("PEM") }'),
  tool("far", 'runOn: "laptop", secrets: { key: secret("LAPTOP_KEY") }'),
];

describe.skipIf(!hasMoto())("on moto", () => {
  const moto = {};
  beforeAll(async () => void Object.assign(moto, await startMoto()));
  afterAll(() => moto.close());

  function stageNamed(stage, variables = "") {
    const cwd = folderWith({ "agent.ts": agentSource({ tools: TOOLS.join() }), ".env": variables });
    const env = { ...moto.env, HOME: cwd, OPENAI_BASE_URL: null };
    const ssm = new SSM(moto.config);
    const Path = `/wakeloop/test/${stage}`;
    return {
      run: (args, input) => wakeloop([...args, "--stage", stage], { cwd, env, input }),
      put: (name, Value) => ssm.putParameter({ Name: `${Path}/${name}`, Value, Type: "SecureString" }),
      async stored() {
        const { Parameters } = await ssm.getParametersByPath({ Path, Recursive: true, WithDecryption: true });
        return Parameters.map(({ Name, Type, Value }) => [Name.slice(Path.length + 1), Type, Value]).sort();
      },
    };
  }

  test("set stores a piped value whole, once for each kind of reader, however it was saved", async () => {
    const { run, stored } = stageNamed("set");
    const set = await run(["secrets", "set", "WAKELOOP_TOKEN"], Buffer.from("\ufeffa $value\r\n", "utf16le"));
    expect(set.stdout + set.stderr).toMatch(/^WAKELOOP_TOKEN is set(?!.*\$value)/s);
    await run(["secrets", "set", "PEM"], "line one\nline two\n");
    expect(await stored()).toEqual([
      ["tool/PEM", "SecureString", "line one\nline two"],
      ["tool/WAKELOOP_TOKEN", "SecureString", "a $value"],
      ["webhook/WAKELOOP_TOKEN", "SecureString", "a $value"],
    ]);
  });

  test("a bad name or value stores nothing, and is not repeated", async () => {
    const { run, stored } = stageNamed("bad");
    for (const [name, input, error] of [
      ["PEM=hunter22", "x", /one of OPENAI_API_KEY, WAKELOOP_TOKEN, PEM/],
      ["LAPTOP_KEY", "x", /stays on its machine/],
      ["PEM", " \n", /No value came/],
      ["PEM", "hunter22".repeat(513), /over 4096 bytes/],
    ]) {
      const { code, stderr } = await run(["secrets", "set", name], input);
      expect([code, stderr, stderr.includes("hunter22")]).toEqual([1, expect.stringMatching(error), false]);
    }
    expect(await stored()).toEqual([]);
  });

  test("list compares without showing a value, and push replaces what differs", async () => {
    const { run, put, stored } = stageNamed(
      "push",
      "WAKELOOP_TOKEN=token-here\nPEM=pem-here\nLAPTOP_KEY=mine\nOTHER=1",
    );
    await Promise.all([
      put("webhook/WAKELOOP_TOKEN", "token-here"),
      put("tool/PEM", "pem-there"),
      put("tool/OLD", "x"),
    ]);
    const [json, text] = [await run(["secrets", "list", "--json"]), await run(["secrets", "list"])];
    expect(JSON.parse(json.stdout)).toMatchObject({
      secrets: [
        { name: "OPENAI_API_KEY", status: "missing", local: "none" },
        { name: "WAKELOOP_TOKEN", kinds: ["webhook", "tool"], status: "incomplete", local: "same" },
        { name: "PEM", status: "set", local: "differs" },
      ],
      unused: ["/wakeloop/test/push/tool/OLD"],
    });
    expect(text.stdout).toMatch(/^PEM +tool +set +\S+ +differs$/m);
    expect(json.stdout + text.stdout + text.stderr).not.toMatch(/-t?here/);

    expect(await run(["secrets", "push", "PEM"])).toMatchObject({ code: 0, stdout: "PEM is replaced.\n" });
    expect(await run(["secrets", "push"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("OPENAI_API_KEY"),
    });
    expect((await stored()).map(([name, , value]) => `${name}=${value}`)).toEqual([
      "tool/OLD=x",
      "tool/PEM=pem-here",
      "tool/WAKELOOP_TOKEN=token-here",
      "webhook/WAKELOOP_TOKEN=token-here",
    ]);
  });

  test("deploy names every missing secret, and leaves alone a stage that is in someone's own stack", async () => {
    const { run, put, stored } = stageNamed("check", "OPENAI_MODEL=m");
    expect((await run(["deploy", "--yes"])).stderr).toMatch(
      /lacks OPENAI_API_KEY and PEM.*secrets set.*Nothing was deployed/,
    );
    expect(await stored()).toEqual([]);
    await new SSM(moto.config).putParameter({
      Name: "/wakeloop/test/check/resources",
      Value: '{"format":1,"env":{}}',
      Type: "String",
    });
    await put("tool/PEM", "kept");
    for (const args of [
      ["deploy", "--yes"],
      ["destroy", "--yes", "--delete-data"],
    ])
      expect((await run(args)).stderr).toContain("E_STACK_TAKEN");
    expect(await stored()).toHaveLength(2);
  });
});
