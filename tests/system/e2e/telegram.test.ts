import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource, platformAgent, startWakeloop, until, wakeloop } from "../../support/processes.ts";

const agentFor = (apiUrl, person) =>
  platformAgent("telegram", { token: "TELEGRAM_TOKEN", webhookSecret: "TELEGRAM_WEBHOOK_SECRET" }, { apiUrl }, person);

test("connect checks the token, saves the secrets and registers the webhook", async () => {
  const fake = await platform.start();
  const cwd = folderWith({ "agent.ts": agentFor(fake.apiUrl, "11"), ".env": "KEPT=1\r\nTELEGRAM_TOKEN=" });
  const envFile = () => readFileSync(join(cwd, ".env"), "utf8");

  const refused = await wakeloop(["connect", "telegram"], { cwd, input: "99:wrong\n" });
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/E_CONNECT.*Unauthorized.*Nothing was saved/),
  });
  expect((await wakeloop(["connect", "telegram"], { cwd, input: "" })).stderr).toContain("or set TELEGRAM_TOKEN");
  const bare = folderWith({ "agent.ts": agentSource() });
  expect((await wakeloop(["connect", "telegram"], { cwd: bare })).stderr).toMatch(/no telegram channel.*telegram\(\{/s);
  expect(envFile()).toBe("KEPT=1\r\nTELEGRAM_TOKEN=");

  const first = await wakeloop(["connect", "Telegram"], { cwd, input: ` ${fake.secrets.TELEGRAM_TOKEN}\r\n` });
  expect(first).toMatchObject({ code: 0, stdout: expect.stringMatching(/@LoopBot.*setprivacy/s) });
  expect(first.stdout + first.stderr).not.toContain(fake.secrets.TELEGRAM_TOKEN);

  expect((await wakeloop(["connect", "telegram", "--url", "https://agent.invalid/"], { cwd })).code).toBe(0);
  expect(fake.webhook).toMatchObject({
    url: "https://agent.invalid/webhooks/telegram",
    allowed_updates: ["message", "edited_message", "callback_query", "stopped_message_generation"],
  });
  expect(envFile()).toMatch(new RegExp(`^KEPT=1\r\n.*TELEGRAM_WEBHOOK_SECRET=${fake.webhook.secret_token}\r\n$`, "s"));
});

test("dev --poll answers with no public address, and leaves a registered webhook alone", async () => {
  const fake = await platform.start();
  fake.webhook = { url: "https://agent.invalid" };
  fake.updates.push(JSON.parse(fake.message({ user: "ana", text: "Hello there" }).body));
  const run = startWakeloop(["dev", "--poll", "--port", "0"], {
    cwd: folderWith({ "agent.ts": agentFor(fake.apiUrl, "11") }),
    env: fake.secrets,
  });
  await until(() => run.stderr.includes("has a webhook"));
  fake.webhook = {};
  await until(() => fake.visible.length > 0 && fake.updates.length === 0);
  expect(fake.visible).toMatchObject([{ text: expect.stringContaining("Hello there") }]);
  expect((await run.kill("SIGTERM")).code).toBe(0);
});
