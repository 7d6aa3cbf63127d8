import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { SSM } from "@aws-sdk/client-ssm";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { hasMoto, startMoto } from "../../support/moto.ts";
import { agentSource, wakeloop } from "../../support/processes.ts";

const tool = (name, more) => `defineTool({ name: "${name}", description: "A tool.", run() {}, ${more} })`;
const TOOLS = [
  tool("near", 'secrets: { token: secret("WAKELOOP_TOKEN"), pem: secret("PEM") }'),
  tool("far", 'runOn: "laptop", secrets: { key: secret("LAPTOP_KEY") }'),
];

describe.skipIf(!hasMoto())("on moto", () => {
  const moto = {};
  beforeAll(async () => void Object.assign(moto, await startMoto()));
  afterAll(() => moto.close());

  function stageNamed(stage, variables = "", parts = { tools: TOOLS.join() }) {
    const cwd = folderWith({ "agent.ts": agentSource(parts), ".env": variables });
    const env = { ...moto.env, HOME: cwd, OPENAI_BASE_URL: null };
    const ssm = new SSM(moto.config);
    const Path = `/wakeloop/test/${stage}`;
    return {
      run: (args, input, more) => wakeloop([...args, "--stage", stage], { cwd, env: { ...env, ...more }, input }),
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

  test("in a terminal, set takes one line unseen, and refuses a paste of several", async () => {
    const { run, stored } = stageNamed("typed");
    const asTerminal = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=true" };
    for (const paste of ["-----BEGIN\rhunter22\r-----END\r", "-----BEGIN\rhunter22"]) {
      const { stderr } = await run(["secrets", "set", "PEM"], paste, asTerminal);
      expect(stderr).toMatch(/several lines.*secrets set PEM --stage typed < FILE/);
      expect([stderr.includes("hunter22"), await stored()]).toEqual([false, []]);
    }
    expect((await run(["secrets", "set", "PEM"], "hunter22\r\r", asTerminal)).stderr).not.toContain("hunter22");
    expect(await stored()).toEqual([["tool/PEM", "SecureString", "hunter22"]]);
  });

  test("push knows the secrets of tools that are listed on loading, and the others if that fails", async () => {
    const prelude = `import { atBuildTime } from "wakeloop";
const listed = await atBuildTime("tools", () => { if (process.env.IS_DOWN) throw new Error("Down."); return [1]; }, []);`;
    const tools = `listed.map(() => ${tool("remote", 'secrets: { key: secret("SERVER_KEY") }')})`;
    const { run, stored } = stageNamed("listed", "SERVER_KEY=one\nWAKELOOP_TOKEN=two", { prelude, tools });
    await run(["secrets", "push", "SERVER_KEY"]);
    expect((await run(["secrets", "push", "WAKELOOP_TOKEN"], "", { IS_DOWN: "1" })).stderr).toMatch(/Warning.*Down/);
    expect((await stored()).map(([name]) => name)).toEqual(["tool/SERVER_KEY", "webhook/WAKELOOP_TOKEN"]);
  });

  test("deploy finds a secret too large before it asks to bootstrap", async () => {
    const { run } = stageNamed("large", `OPENAI_MODEL=m\nOPENAI_API_KEY=k\nPEM=${"x".repeat(4097)}`);
    expect((await run(["deploy"])).stderr).toContain("E_SECRET_INVALID: PEM");
  });

  test("destroy leaves alone someone's own stack that has the stage's name", async () => {
    const TemplateBody = JSON.stringify({
      Resources: { Mine: { Type: "AWS::SNS::Topic", Properties: { TopicName: "mine" } } },
    });
    await new CloudFormation(moto.config).createStack({ StackName: "wakeloop-test-mine", TemplateBody });
    expect((await stageNamed("mine").run(["destroy", "--yes"])).stderr).toContain("E_STACK_TAKEN");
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
      stderr: expect.stringContaining("wakeloop secrets set OPENAI_API_KEY --stage push"),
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
