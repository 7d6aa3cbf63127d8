import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { decrypt } from "../../../shared/channels/feishu/receiver.ts";
import { http } from "../../../shared/channels/index.ts";
import { secret } from "../../../shared/index.ts";
import { listSessions } from "../../../shared/inspect/sessions.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { chatOn, samplesOf } from "../../shared/channels/harness.ts";
import { setUp } from "../../support/agents.ts";
import { mutate, mutations } from "./mutate.ts";
import { check, TIMEOUT_MS } from "./runs.ts";

const NAMES = ["telegram", "slack", "discord", "feishu", "whatsapp", "github"];
const PICTURE = Buffer.from("89504e470d0a1a0a00000000", "hex");
const FILES = [
  { name: "a.png", bytes: PICTURE, kind: "image" },
  { name: "a.txt", bytes: Buffer.from("Words."), kind: "document" },
  { name: "a.ogg", bytes: PICTURE, kind: "voice" },
];

// A recorded body names files on the platform's own hosts, which no test may call.
beforeEach(() => {
  const real = fetch;
  vi.stubGlobal("fetch", async (url, init) => {
    if (new URL(url).hostname !== "127.0.0.1") throw new Error("there is no network");
    return real(url, init);
  });
});
afterEach(() => vi.unstubAllGlobals());

/** Each gives a valid webhook that has not been sent before. */
function makersOf({ can }, fake) {
  const places = Object.entries({ direct: "direct", group: "groups", thread: "threads" }).filter(([, needs]) =>
    can.includes(needs),
  );
  const message = (fields) => () =>
    fake.message({ user: "ana", isAddressed: true, text: "Hello.", place: places[0][0], ...fields });
  return [
    ...places.flatMap(([place]) => [message({ place }), message({ place, text: "/status" })]),
    message({ user: "stranger" }),
    ...(can.includes("files") ? FILES.map((file) => message({ files: [file] })) : []),
    ...(can.includes("buttons")
      ? [() => fake.press(fake.visible[0], { label: "Approve", value: "/approve" }, "ana")]
      : []),
    ...(fake.slash ? [() => fake.slash("Hello.")] : []),
  ];
}

/** Changes what is inside the form or the encryption, and signs the result. */
function mutated(fake, { body, headers = {} }, changes) {
  if (fake.seal) {
    const { encrypt } = JSON.parse(body);
    return fake.seal(mutate(JSON.parse(encrypt ? decrypt(encrypt, fake.secrets.FEISHU_ENCRYPT_KEY) : body), changes));
  }
  const changed = headers["content-type"]?.includes("form")
    ? formOf(mutate(Object.fromEntries(new URLSearchParams(body)), changes))
    : mutate(JSON.parse(body), changes);
  return { body: changed, ...fake.sign(changed, headers) };
}

function formOf(json) {
  const fields = Object.entries(JSON.parse(json || "{}") ?? {}).filter(([, value]) => typeof value === "string");
  return String(new URLSearchParams(fields));
}

/** `run` throws if a message ends among the dead letters. */
async function expectRest(bot, agent) {
  await bot.run();
  expect(bot.host.warnings.splice(0).filter((text) => text.includes("stays queued"))).toEqual([]);
  const { sessions } = await listSessions(bot.host.cloud.ports(), agent, { limit: 10_000 });
  expect(sessions.filter(({ status }) => status !== "idle")).toEqual([]);
}

async function fuzz(name, runs, seedsOf) {
  const { platform } = await import(`../../shared/channels/${name}/fake.ts`);
  const { fake, bot, agent, deliver, say, model } = await chatOn(platform, () => "Done.", { allow: "anyone" });
  await say("First.");
  // The fake's own bookkeeping takes a webhook for one that it made.
  fake.hear = undefined;
  const seeds = seedsOf(platform, fake);
  const property = fc.asyncProperty(fc.noBias(fc.nat(seeds.length - 1)), mutations, async (seed, changes) => {
    const response = await deliver(mutated(fake, seeds[seed](), changes));
    const { status } = response;
    if (status === 400) return void expect(await response.text()).toContain("nested more than");
    // A Feishu event that is old, or a handshake with the wrong token, is refused.
    expect(name === "feishu" ? [200, 401] : [200]).toContain(status);
    await bot.host.clock.tick(bot.clock.now() + 60_000);
    await expectRest(bot, agent);
  });
  await check(property, runs);
  // A platform is right to refuse a reply to an address that was made up.
  fake.refusals.length = 0;
  const asked = model.requests.length;
  expect(await say("Still there?", { user: "bo" })).toEqual(["Done."]);
  return asked - 1;
}

test.each(NAMES)(
  "%s: a signed body of any shape is acknowledged, and leaves every session at rest",
  async (name) => {
    expect(await fuzz(name, 40, makersOf)).toBeGreaterThan(0);
  },
  TIMEOUT_MS,
);

test.for(NAMES)(
  "%s: so does a recorded body that has been changed",
  { timeout: TIMEOUT_MS },
  async (name, { skip }) => {
    const samples = samplesOf(name) ?? skip();
    await fuzz(name, 20, () => Object.values(samples).map((body) => () => ({ body })));
  },
);

test(
  "http: a body of any shape is answered, or refused with a reason",
  async () => {
    const options = { channels: [http({ token: secret("TOKEN") })], secrets: { TOKEN: "a-token-for-this-test" } };
    const { bot, agent } = setUp(() => "Done.", options);
    const app = webhookApp(bot.host.cloud.ports(), manifestOf(agent));
    const valid = {
      text: "Hello.",
      id: "one",
      user: "ana",
      images: [`data:image/png;base64,${PICTURE.toString("base64")}`],
    };
    const statuses = [];
    const property = fc.asyncProperty(mutations, async (changes) => {
      const session = String(statuses.length);
      const response = await app.request(`/v1/sessions/${session}/messages`, {
        method: "POST",
        headers: { authorization: `Bearer ${options.secrets.TOKEN}` },
        body: mutate(valid, changes),
      });
      statuses.push(response.status);
      if (response.status !== 202)
        return void expect([response.status, (await response.json()).error.code]).toEqual([400, "E_BAD_REQUEST"]);
      await bot.host.clock.tick(bot.clock.now() + 60_000);
      await bot.run();
      expect(bot.host.warnings).toEqual([]);
      expect(await bot.read(session)).toMatchObject({
        status: "idle",
        messages: [{ role: "user" }, { role: "assistant" }],
      });
    });
    await check(property, 150);
    expect(new Set(statuses)).toEqual(new Set([202, 400]));
  },
  TIMEOUT_MS,
);
