import { S3 } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { checkNode } from "../../../cli/doctor/machine.ts";
import { awsFailure } from "../../../infra/account/operator.ts";
import { concurrencyCap } from "../../../infra/account/readiness.ts";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource, TOKEN, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const run = (args, source, env) => {
  const cwd = folderWith({ "agent.ts": source });
  return wakeloop(args, { cwd, env: { HOME: cwd, ...env } });
};
const MODEL = { OPENAI_MODEL: "m" };

test.each([
  ["no model", {}, {}, /E_NOT_READY: No model is named/],
  ["a model on this machine", {}, { ...MODEL, OPENAI_BASE_URL: "http://localhost:11434/v1" }, /Lambda cannot reach it/],
  ["a tool that needs this machine", { tools: "gitDiff()" }, MODEL, /E_LOCAL_ONLY.*runOn/],
  ["no region", {}, MODEL, /E_AWS_REGION.*AWS_REGION/],
  ["no credentials", {}, { ...MODEL, AWS_DEFAULT_REGION: "eu-west-1" }, /E_AWS_CREDENTIALS.*AWS_PROFILE/],
])("deploy refuses %s, and says what to do", async (_what, parts, env, error) => {
  expect(await run(["deploy"], agentSource(parts), env)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(error),
  });
});

test.each([
  ["ExpiredTokenException", /Sign in/],
  ["AccessDeniedException", /allowed ssm:GetParametersByPath/],
])("AWS's %s comes with its mend", async (__type, mend) => {
  const aws = await serve(0, (_request, response) => sendJson(response, 400, { __type, message: "No." }));
  onTestFinished(aws.close);
  const env = {
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "a",
    AWS_SECRET_ACCESS_KEY: "b",
    AWS_ENDPOINT_URL: aws.url,
  };
  expect((await run(["secrets", "list"], agentSource(), env)).stderr).toMatch(mend);
});

test.each([
  ["eu-central-2", true],
  ["eu-central-1", false],
])("doctor and deploy say whether %s may lack Function URLs, and go on", async (AWS_REGION, isDoubted) => {
  const aws = await serve(0, ({ headers }, response) => {
    if (!headers.authorization.includes("/sts/")) return sendJson(response, 403, { __type: "AccessDenied" });
    const result = "<GetCallerIdentityResult><Account>1</Account><Arn>me</Arn></GetCallerIdentityResult>";
    response.end(`<GetCallerIdentityResponse>${result}</GetCallerIdentityResponse>`);
  });
  onTestFinished(aws.close);
  const env = { AWS_REGION, AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b", AWS_ENDPOINT_URL: aws.url };
  const { stdout } = await run(["doctor"], "export default 1;", env);
  const { stderr } = await run(["deploy"], agentSource(), { ...env, ...MODEL });
  expect([/^warn +Region .*Function URLs/m.test(stdout), /^Warning: .*Function URLs/.test(stderr)]).toEqual([
    isDoubted,
    isDoubted,
  ]);
  expect([stdout, stderr]).toEqual([expect.stringContaining("Bootstrap"), expect.stringContaining("Deploying test")]);
});

test("keys in the environment come before a profile, and a profile that needs MFA says how to get keys", async () => {
  const signedWith = [];
  const aws = await serve(0, (request, response) => {
    signedWith.push(/Credential=(\w+)/.exec(request.headers.authorization)[1]);
    sendJson(response, 200, { Parameters: [] });
  });
  onTestFinished(aws.close);
  const HOME = folderWith({
    ".aws/config": `[profile work]
aws_access_key_id = PROFILE
aws_secret_access_key = b
[profile guarded]
source_profile = work
role_arn = arn:aws:iam::123456789012:role/admin
mfa_serial = arn:aws:iam::123456789012:mfa/me`,
  });
  const list = (env) =>
    run(["secrets", "list"], agentSource(), { HOME, AWS_REGION: "us-east-1", AWS_ENDPOINT_URL: aws.url, ...env });
  await list({ AWS_DEFAULT_PROFILE: "work" });
  await list({ AWS_PROFILE: "work", AWS_ACCESS_KEY_ID: "SHELL", AWS_SECRET_ACCESS_KEY: "b" });
  expect((await list({ AWS_PROFILE: "guarded" })).stderr).toMatch(/MFA.*export-credentials/);
  expect(signedWith).toEqual(["PROFILE", "SHELL"]);
});

test("a refusal with no body, as S3 gives to a HEAD request, names the right that is lacking", async () => {
  const aws = await serve(0, (_request, response) => void response.writeHead(403).end());
  onTestFinished(aws.close);
  const credentials = { accessKeyId: "a", secretAccessKey: "b" };
  const s3 = new S3({ region: "us-east-1", endpoint: aws.url, forcePathStyle: true, credentials });
  await expect(s3.headBucket({ Bucket: "kept" }).catch(awsFailure("s3:ListBucket"))).rejects.toThrow(
    /allowed s3:ListBucket/,
  );
});

test("a stage's name cannot reach into another's parameters", async () => {
  expect((await run(["destroy", "--stage", "../prod"], agentSource())).stderr).toContain("cannot name a stage");
});

test("a cap leaves the webhook room, and an ordinary quota gets none", () => {
  expect([5, 10, 50, 100, 1000].map(concurrencyCap)).toEqual([2, 3, 16, undefined, undefined]);
});

test("Node is judged by its minor version too", () => {
  expect(["18.20.0", "20.18.3", "20.19.0", "24.0.0"].map((version) => checkNode(version).status)).toEqual([
    "fail",
    "fail",
    "ok",
    "ok",
  ]);
});

/** It cannot run on Lambda, so the doctor spends no time on its bundles. */
const LOCAL_TOOL = "gitDiff()";

const verdictsIn = (stdout) => stdout.match(/^\w+ +\w+/gm).map((line) => line.replace(/ +/, " "));

test("doctor passes an agent that works here", async () => {
  const model = await strictModel(() => "Yes.");
  onTestFinished(model.close);
  const { code, stdout } = await run(["doctor"], agentSource({ model }), { WAKELOOP_TOKEN: TOKEN });
  expect([code, model.requests.length, verdictsIn(stdout)]).toEqual([
    0,
    1,
    [
      ...["ok Node", "ok Configuration", "warn Configuration", "ok Secrets", "ok Model", "ok Bundles"],
      ...["warn Credentials", "skip Bootstrap", "skip Quota", "skip Webhooks"],
    ],
  ]);
});

test.each([
  [[], 0, "warn"],
  [["--stage", "prod"], 1, "fail"],
])("doctor %j exits with %i for what stands only in the way of a deploy", async (args, exitCode, status) => {
  const { code, stdout } = await run(["doctor", ...args], agentSource({ tools: LOCAL_TOOL }), {
    WAKELOOP_TOKEN: TOKEN,
  });
  expect([code, verdictsIn(stdout)]).toEqual([
    exitCode,
    [
      ...["ok Node", "ok Configuration", `${status} Configuration`, `${status} Configuration`, "ok Secrets"],
      ...["warn Model", "skip Bundles", `${status} Credentials`, "skip Bootstrap", "skip Quota", "skip Webhooks"],
    ],
  ]);
});

test("doctor gives the mend for a refused key, a missing secret and a broken agent, and shows no secret", async () => {
  const refuse = (response) => sendJson(response, 401, { error: { message: "Incorrect API key: sk-not-this-one" } });
  const model = await strictModel(() => refuse);
  onTestFinished(model.close);
  const env = { OPENAI_MODEL: "m", OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "sk-not-this-one" };
  const { code, stdout } = await run(["doctor"], agentSource({ tools: LOCAL_TOOL }), env);
  expect([code, stdout.includes("sk-not")]).toEqual([1, false]);
  expect(stdout).toMatch(/^fail +Secrets .*WAKELOOP_TOKEN.*\.env.*\nfail +Model .*Check its key/m);
  expect((await run(["doctor"], "export default 1;")).stdout).toMatch(
    /fail +Configuration .*defineAgent.*\nskip +Secrets/,
  );
});
