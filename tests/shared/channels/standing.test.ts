import { describe, expect, onTestFinished, test, vi } from "vitest";
import { forget, planForPerson } from "../../../shared/runtime/operate/forget.ts";
import { allReminders, reminderId } from "../../../shared/runtime/schedules/reminder.ts";
import { accountKey } from "../../../shared/storage/directory.ts";
import { isPaused, readHistory } from "../../../shared/storage/runs.ts";
import { reminders } from "../../../shared/tools/index.ts";
import { setUp } from "../../support/agents.ts";
import { platform as discord } from "./discord/fake.ts";
import { platform as feishu } from "./feishu/fake.ts";
import { platform as github } from "./github/fake.ts";
import { chatOn } from "./harness.ts";
import { platform as slack } from "./slack/fake.ts";
import { platform as telegram } from "./telegram/fake.ts";
import { platform as whatsapp } from "./whatsapp/fake.ts";

const HOUR_MS = 3_600_000;
const PLATFORMS = { telegram, slack, discord, feishu, whatsapp, github };
const WORKSPACES = { telegram: "-1001", slack: "THOME", discord: "800", feishu: "tenant", github: "Acme" };
const ALIASES = { feishu: ["on_ana", "on_bo"], whatsapp: ["+1 555 000 1111", "+1 555 000 2222"], github: ["11", "22"] };

const script = ({ messages }) => {
  const { role, text } = messages.at(-1);
  if (text.includes("[A reminder")) return "Due.";
  return role === "tool" || !text.endsWith("Remind me.")
    ? "Yes."
    : { call: "create_reminder", input: { text: "Remind me.", every: "1h" } };
};

/** Ana has set an hourly reminder. With `isOld`, no account of her is kept, as in the first release's data. */
async function reminded(name, options = {}, isOld = false) {
  const chat = await chatOn(PLATFORMS[name], script, { tools: [reminders()], ...options });
  const { bot, say, fake, agent, model, texts } = chat;
  const ports = bot.host.cloud.ports();
  await say("Remind me.", { place: options.allow?.workspace ? "group" : undefined });
  const [reminder] = await allReminders(ports, "test");
  if (isOld) await ports.table.delete(accountKey("test", reminder.origin.sender.id));
  const history = () => readHistory(ports, "test", reminderId(reminder));
  const wait = async (hours) => {
    await bot.clock.advance(hours * HOUR_MS);
    await bot.run();
  };
  return {
    ...{ ...chat, ports, history, wait },
    /** As a deploy would. */
    redeploy({ allow, channels = [fake.channel({ allow })], people = {} }) {
      bot.host.agent = { ...agent, people, channels };
    },
    async next() {
      const [asked, said] = [model.requests.length, texts().length];
      await wait(1);
      const { outcome, problem } = (await history()).runs.at(-1);
      return { asked: model.requests.length - asked, said: texts().slice(said), outcome, problem };
    },
  };
}

const RAN = { asked: 1, said: ["Due."], outcome: "answered" };
const REFUSED = { asked: 0, said: [], outcome: "failed", problem: expect.stringMatching(/^E_NO_ACCESS: /) };

function failLookups() {
  const real = fetch;
  const spy = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation(async (url, init) =>
      /getChatMember|users\.info|guilds|contact\/|\/users?\/|\/orgs\//.test(url)
        ? new Response("", { status: 503 })
        : real(url, init),
    );
  onTestFinished(() => spy.mockRestore());
}

describe.each([
  ["a reminder", false],
  ["a reminder of the first release", true],
])("%s", (_kind, isOld) => {
  test.each(Object.keys(PLATFORMS))("on %s stops when its person is taken out of people", async (name) => {
    const { next, redeploy, fake, bot } = await reminded(name, {}, isOld);
    expect(await next()).toMatchObject(RAN);
    redeploy({
      people: { bo: { ids: [fake.users.bo, ...(ALIASES[name]?.slice(1) ?? [])].map((id) => `${name}:${id}`) } },
    });
    expect(await next()).toMatchObject(REFUSED);
    expect(bot.host.warnings).toEqual([expect.stringContaining('is not in "people"')]);
  });

  test.each(Object.keys(ALIASES))("on %s goes by any of its person's ids", async (name) => {
    const [own, other] = ALIASES[name];
    const byAlias = await reminded(name, { people: {}, allow: [own] }, isOld);
    expect(await byAlias.next()).toMatchObject(RAN);
    byAlias.redeploy({ allow: [other] });
    expect(await byAlias.next()).toMatchObject(REFUSED);

    const moved = await reminded(name, { people: { ana: { ids: [`${name}:${own}`] } } }, isOld);
    moved.redeploy({ allow: [moved.fake.users.ana] });
    expect([await moved.next(), moved.bot.host.warnings]).toMatchObject([RAN, []]);
  });

  test.each(Object.keys(WORKSPACES))("on %s runs until its person leaves the workspace", async (name) => {
    const { next, fake } = await reminded(name, { people: {}, allow: { workspace: WORKSPACES[name] } }, isOld);
    expect(await next()).toMatchObject(RAN);
    fake.left.push(fake.users.ana);
    expect(await next()).toMatchObject(REFUSED);
  });

  test.each(Object.keys(WORKSPACES))(
    "on %s goes on for someone who moves from people to the workspace",
    async (name) => {
      const { next, redeploy } = await reminded(name, {}, isOld);
      redeploy({ allow: { workspace: ["1", WORKSPACES[name]] } });
      expect(await next()).toMatchObject(RAN);
    },
  );

  test.each(Object.keys(WORKSPACES))("on %s is not lost to a lookup that fails", async (name) => {
    const { next } = await reminded(name, { people: {}, allow: { workspace: WORKSPACES[name] } }, isOld);
    failLookups();
    expect(await next()).toMatchObject(RAN);
  });
});

test("Feishu needs no directory to tell an alias or a tenant", async () => {
  const { next, redeploy, fake, bot } = await reminded("feishu");
  fake.mayReadDirectory = false;
  for (const allow of [["on_ana"], { workspace: "tenant" }, "anyone"]) {
    redeploy({ allow });
    expect(await next()).toMatchObject(RAN);
  }
  expect(bot.host.warnings).toEqual([]);
  for (const allow of [["on_bo"], { workspace: "another" }]) {
    redeploy({ allow });
    expect(await next()).toMatchObject(REFUSED);
  }
});

test("where nothing can tell, the reminder runs and the operator hears of it", async () => {
  const { next, fake, bot } = await reminded("feishu", { people: {}, allow: ["on_ana"] }, true);
  fake.mayReadDirectory = false;
  expect([await next(), bot.host.warnings]).toMatchObject([RAN, [expect.stringContaining("did not say")]]);
});

test("a reminder whose channel is gone goes on if that comes back, and otherwise stops for good", async () => {
  const { next, redeploy, wait, history, agent, model, bot } = await reminded("telegram");
  redeploy({ ...agent, channels: [] });
  expect(await next()).toMatchObject({ ...REFUSED, problem: "E_NO_ACCESS: The agent has no telegram channel." });
  redeploy(agent);
  expect(await next()).toMatchObject(RAN);

  redeploy({ ...agent, channels: [] });
  const [asked, warned] = [model.requests.length, bot.host.warnings.length];
  for (let hour = 0; hour < 24; hour++) await wait(1);
  expect([model.requests.length - asked, bot.host.warnings.length - warned, isPaused(await history())]).toEqual([
    0,
    5,
    true,
  ]);
});

test("on http, whose token speaks for any user, a reminder needs no listing", async () => {
  const { bot } = setUp(script, { tools: [reminders()] });
  await bot.send("Remind me.", { user: "nobody" });
  await bot.clock.advance(HOUR_MS);
  await bot.run();
  expect((await bot.read()).messages.at(-1).text).toBe("Due.");
});

test("an account is written once, in the first format, and goes when its person is forgotten", async () => {
  const { say, ports, agent } = await reminded("whatsapp");
  const item = () => ports.table.get(accountKey("test", "whatsapp:US.11"));
  const first = await item();
  await say("Hello.");
  expect([first.format, await item()]).toEqual([1, first]);
  await forget(ports, "test", await planForPerson(ports, agent, "ana"), true);
  expect(await item()).toBeUndefined();
});
