import { createHmac } from "node:crypto";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { serveConsole } from "../../../cli/console/server.ts";
import { serve } from "../../../infra/local/loopback.ts";
import { until } from "../../support/processes.ts";
import { executablePath, launch, NO_CHROMIUM } from "./chromium.js";

const PATIENCE_MS = 90_000;

let launching: ReturnType<typeof launch> | undefined;
afterAll(async () => (await launching)?.close());

export function browserTest(title, run) {
  test(title, (context) => (executablePath === undefined ? context.skip(NO_CHROMIUM) : run()));
}

/** Opens a page. The test fails if it asks another origin for anything, throws, breaks its own policy or shows a dialog. */
export async function open(address, options = {}) {
  launching ??= launch();
  const context = await (await launching).newContext({
    timezoneId: "UTC",
    viewport: { width: 1440, height: 900 },
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  await context.route(
    (url) => url.origin !== new URL(address).origin,
    (route) => faults.push(`a request to ${route.request().url()}`) && route.abort(),
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push("a dialog") && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(address);
  return page;
}

/** The real server, on an agent in memory. */
export async function consoleOf({ bot }, subject = {}) {
  const ports = bot.host.cloud.ports();
  // The listing asks Scheduler when each schedule began, and this one knows none.
  const scheduler = await serve(0, (_request, response) =>
    response.writeHead(404, { "x-amzn-errortype": "ResourceNotFoundException" }).end("{}"),
  );
  onTestFinished(scheduler.close);
  const env = {
    AWS_REGION: "local",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_ENDPOINT_URL_SCHEDULER: scheduler.url,
  };
  const server = await serveConsole(0, () => ({ agent: bot.host.agent, ports, env, isRunning: true, ...subject }));
  onTestFinished(server.close);
  return server;
}

/** The header that a page at this address would send. */
export async function authorizationFor(address) {
  const { origin, searchParams } = new URL(address);
  const challenge = (await fetch(`${origin}/api/overview`)).headers.get("x-challenge");
  return `Bearer ${createHmac("sha256", searchParams.get("key")).update(challenge).digest("base64")}`;
}

/** Runs the agent once the page has queued something for it. */
export async function answer({ bot }) {
  await until(() => bot.host.cloud.queues.inbox.messages.size > 0);
  await bot.run();
}

export const addressOf = (run) =>
  until(() => {
    if (run.child.exitCode !== null) throw new Error(`It exited: ${run.stderr}`);
    return /The console is at (\S+)\n/.exec(run.stdout + run.stderr)?.[1];
  });

export const sessionAt = (address, name) => `${address}#/session?${new URLSearchParams({ name })}`;

export const pane = (page, name) => page.getByRole("region", { name });

/** Waits until the texts of all that `locator` finds pass the matcher that follows. */
export const textsOf = (locator) => expect.poll(() => locator.allTextContents(), { timeout: PATIENCE_MS });

export async function say(page, text) {
  const box = page.getByLabel("Message", { exact: true });
  await box.fill(text);
  await box.press("Enter");
}

/** Opens every fold that `selector` finds, by clicking. */
export async function unfold(within, selector) {
  const closed = within.locator(`${selector}:not([open]) > summary`);
  while ((await closed.count()) > 0) await closed.first().click();
}

/** With WAKELOOP_TEST_SCREENSHOTS set to a folder, tests leave pictures there for a person to look at. */
export async function picture(page, name) {
  const folder = process.env.WAKELOOP_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
}
