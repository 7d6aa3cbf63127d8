import { expect, test } from "vitest";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { http } from "../../../shared/channels/index.ts";
import { secret } from "../../../shared/index.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { reminders } from "../../../shared/tools/index.ts";
import { resultsIn, setUp, tool } from "../../support/agents.ts";

const HOUR_MS = 3_600_000;
const LONG = "word ".repeat(10_000);

/** The actions of each, and what a post and a read are answered meanwhile. */
const SERVICES = {
  DynamoDB: [/^(get|put|query|add|total|delete(?! (dead|schedule))) /, 202, 503],
  SQS: [/^(send|hide|receive) |^delete dead/, 503, 200],
  S3: [/^(upload|download|erase|list) /, 503, 200],
  "Parameter Store": [/^reveal /, 503, 503],
  Scheduler: [/ schedule$/, 202, 200],
};

function withOutage(actions, script, tools) {
  const secrets = { TOKEN: "t", KEY: "a key" };
  const { bot, agent, model } = setUp(script, {
    tools,
    secrets,
    channels: [http({ token: secret("TOKEN") })],
    window: 100_000,
  });
  const outage = { isOn: false };
  const { cloud } = bot.host;
  const ports = cloud.ports.bind(cloud);
  cloud.ports = (around = (_action, perform) => perform()) =>
    ports((action, perform) =>
      around(action, async () => {
        if (!outage.isOn || !actions.test(action)) return perform();
        throw new Error("connect ECONNREFUSED");
      }),
    );
  const app = webhookApp(cloud.ports(), manifestOf(agent));
  const request = async (session, body) => {
    const init = {
      headers: { authorization: "Bearer t" },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    };
    return (await app.request(`/v1/sessions/${session}/messages`, init)).status;
  };
  const texts = async (session) => (await bot.read(session)).messages.map(({ text }) => text);
  return { bot, model, outage, request, texts };
}

test.each(Object.keys(SERVICES).flatMap((name) => [0.05, 2].map((hours) => [name, hours])))(
  "without %s for %d hours, nothing is falsely acknowledged, and every turn ends by itself",
  async (name, hours) => {
    const [actions, postStatus, readStatus] = SERVICES[name];
    let runs = 0;
    const work = tool("work", () => `Run ${++runs}.`, { secrets: { key: secret("KEY") } });
    const script = ({ messages }) => {
      const { role, text } = messages.at(-1);
      if (role === "tool") return text;
      return text === "Work." ? { call: "work" } : "Read.";
    };
    const { bot, outage, request, texts } = withOutage(actions, script, [work]);
    expect(await request("early", { text: "Work." })).toBe(202);
    expect(await request("long", { text: LONG })).toBe(202);

    outage.isOn = true;
    expect([await request("late", { id: "1", text: LONG }), await request("late")]).toEqual([postStatus, readStatus]);
    await bot.clock.advance(hours * HOUR_MS);
    outage.isOn = false;
    if (postStatus !== 202) expect(await request("late", { id: "1", text: LONG })).toBe(202);
    await bot.clock.advance(HOUR_MS);

    expect(await texts("early")).toEqual(["Work.", "Run 1."]);
    for (const session of ["long", "late"]) expect(await texts(session)).toEqual([LONG, "Read."]);
  },
);

test("without Scheduler a reminder is not promised, and afterwards one is kept", async () => {
  const create = { call: "create_reminder", input: { text: "Tea.", in: "2h" } };
  const { bot, model, outage, texts } = withOutage(
    SERVICES.Scheduler[0],
    [create, "No.", create, "Yes.", "Tea!"],
    [reminders()],
  );
  outage.isOn = true;
  await bot.send("Remind me.");
  expect(resultsIn(model.requests.at(-1))).toEqual([expect.stringMatching(/^Error: .*ECONNREFUSED/)]);
  outage.isOn = false;
  await bot.send("Again.");
  await bot.clock.advance(3 * HOUR_MS);
  expect(await texts()).toEqual(["Remind me.", "No.", "Again.", "Yes.", "Tea!"]);
});
