import { createHash } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { handoff, reminders } from "../../../shared/tools/index.ts";
import { seed } from "../../shared/inspect/seed.ts";
import { obedient } from "../../shared/runtime/waits/support.ts";
import { setUp, tool } from "../../support/agents.ts";
import { until } from "../../support/processes.ts";
import { browserTest, consoleOf, open, picture, textsOf } from "./support.ts";

const MARKUP = `<img src=x onerror="alert(1)">`;

/** An agent with an approval, a handoff, a failed turn, a reminder and twelve people's bills. */
async function shop() {
  const paid = [];
  const script = (request) =>
    request.messages.at(-1).text.startsWith("Fail") ? { fail: "Incorrect API key", status: 401 } : obedient(request);
  const set = setUp(script, {
    model: { id: "large-1", contextTokens: 32_000, prices: { input: 30, output: 150 } },
    people: { cfo: { ids: ["http:cfo"] }, ana: { ids: ["http:ana"], timezone: "Asia/Tokyo" } },
    limits: { tokensPerDay: 60_000, tokensPerPersonPerDay: 9000 },
    tools: [
      tool("refund", ({ to }) => paid.push(to) && "Paid.", { approval: "always", approvers: ["cfo"] }),
      tool("orders", () => "Order 7 has shipped."),
      handoff({ to: "http:staff" }),
      reminders(),
    ],
  });
  const { bot } = set;
  for (let index = 0; index < 12; index++) {
    await bot.send(`我想退款 at the Café ${MARKUP}\nCall orders\n${"more ".repeat(20 * index)}`, {
      session: `order-${index}`,
      user: `p${index}`,
    });
    await bot.clock.advance(index % 3 === 0 ? 86_400_000 : 1000);
  }
  await bot.send('Call create_reminder {"text":"Stand-up","cron":"0 9 * * *"}', { session: "ana", user: "ana" });
  await bot.send(`Call refund ${JSON.stringify({ to: MARKUP, amount: 40 })}`, { session: "refund", user: "bo" });
  await bot.clock.advance(1000);
  await bot.send(`Call handoff ${JSON.stringify({ reason: `Wants a person. ${MARKUP}` })}`, {
    session: "angry",
    user: "cy",
  });
  await bot.send("Fail.", { session: "broken", user: "di" });
  const takeIn = async () => {
    await until(() => bot.host.cloud.queues.inbox.messages.size > 0);
    await bot.run();
  };
  return { ...set, paid, takeIn };
}

const press = (within, name) => within.getByRole("button", { name, exact: true }).press("Enter");
const follow = (within, name) => within.getByRole("link", { name }).first().press("Enter");

browserTest("what needs a person is counted, and dealt with by keyboard", async () => {
  const set = await shop();
  const page = await open((await consoleOf(set)).address);
  const [badge, card] = [page.locator(".badge"), (name) => page.getByRole("article", { name })];
  await textsOf(badge).toEqual(["3"]);
  await follow(page, "Needs you");
  await press(card(/^Approval/), "Approve");
  await set.takeIn();
  await textsOf(badge).toEqual(["2"]);
  expect([set.paid, await page.evaluate(() => document.activeElement.ariaLabel)]).toEqual([
    [MARKUP],
    expect.stringMatching(/^Handoff/),
  ]);

  await press(card(/^Handoff/), "Take over");
  await set.takeIn();
  await card(/^Taken over/)
    .getByRole("textbox")
    .fill("I can help.");
  await follow(card(/^Failed/), "Open the turn");
  await page
    .getByText(/E_MODEL/)
    .first()
    .waitFor();
  await page.goBack();
  await page.reload();
  await press(card(/^Taken over/), "Send answer");
  await set.takeIn();
  await textsOf(page.locator("[data-staff=true] p")).toEqual(["I can help."]);
  await press(card(/^Taken over/), "Release");
  await set.takeIn();
  await press(card(/^Failed/), "Dismiss");
  await page.getByText("Nothing needs you").waitFor();
  await set.bot.send("Call refund", { session: "later", user: "bo" });
  await textsOf(badge).toEqual(["1"]);
});

browserTest("dead letters are counted, and redriven", async () => {
  const set = setUp(["Hello."]);
  await set.bot.post("Hello?");
  const { messages } = set.bot.host.cloud.queues.inbox;
  let letters = [...messages.values()].map(({ body }) => ({
    Body: body,
    ReceiptHandle: "one",
    Attributes: { MessageGroupId: "g" },
  }));
  messages.clear();
  const sqs = await serve(0, async (request, response) => {
    const own = JSON.parse(Buffer.concat(await request.toArray())).QueueUrl.endsWith("inbox") ? letters : [];
    if (request.headers["x-amz-target"].endsWith("DeleteMessage")) letters = [];
    const Messages = own.map((letter) => ({
      ...letter,
      MD5OfBody: createHash("md5").update(letter.Body).digest("hex"),
    }));
    response.end(JSON.stringify({ Messages, Attributes: { ApproximateNumberOfMessages: `${own.length}` } }));
  });
  onTestFinished(sqs.close);
  const env = {
    AWS_REGION: "local",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_ENDPOINT_URL_SQS: sqs.url,
    WAKELOOP_INBOX_DEAD_URL: `${sqs.url}/inbox`,
    WAKELOOP_WORK_DEAD_URL: `${sqs.url}/work`,
  };
  const page = await open(`${(await consoleOf(set, { env })).address}#/needs`);
  await press(page.getByRole("article", { name: /1 message could not/ }), "Redrive");
  await page.getByText("1 dead letter went back").waitFor();
  await page.getByText("Nothing needs you").waitFor();
  await set.bot.run();
  expect((await set.bot.read()).messages.map(({ text }) => text)).toEqual(["Hello?", "Hello."]);
});

browserTest("on a stage a search stops at its bound, says what it has not read, and reads on", async () => {
  const set = setUp([]);
  const ports = set.bot.host.cloud.ports();
  await seed(ports, "http:old", "A zebra.");
  await set.bot.clock.advance(86_400_000);
  for (let index = 0; index < 2600; index++) await seed(ports, `http:${index}`);
  const page = await open(`${(await consoleOf(set, { stage: "prod" })).address}#/sessions?text=zebra`);
  await page.getByText(/Found 0 in 2,\d+ sessions\. Not read: \d+ sessions, last active on/).waitFor();
  await picture(page, "search-bound");
  await press(page, "Read on");
  await page.getByText("Found 1 in all 2,601 sessions.").waitFor();
  await page.locator(".hit").press("Enter");
  await page.getByRole("log").getByText("A zebra.").waitFor();
});

browserTest("each page shows text as text and fits, wide and narrow, light and dark", async () => {
  const set = await shop();
  const { address } = await consoleOf(set);
  for (const [width, colorScheme] of [
    [1280, "light"],
    [390, "dark"],
  ]) {
    const page = await open(address, { viewport: { width, height: 1300 }, colorScheme });
    await page.clock.setFixedTime(set.bot.clock.now());
    const check = async (name) => {
      await picture(page, `${name}-${width}`);
      const overflow = await page.evaluate(() =>
        [document.body, document.querySelector("main")].map((each) => each.scrollWidth - each.clientWidth),
      );
      expect([name, overflow, await page.locator("main img").count()]).toEqual([name, [0, 0], 0]);
    };
    await follow(page, "Needs you");
    await textsOf(page.locator(".need .status")).toEqual(["Approval", "Handoff", "Failed"]);
    await check("needs");

    await follow(page, "Sessions");
    await page.getByRole("searchbox").fill("退款 cafe");
    await page.getByText("Filters").press("Enter");
    await page.getByLabel("Status").selectOption("idle");
    await page.getByRole("searchbox").press("Enter");
    await page.getByText(/Found 12 in all/).waitFor();
    expect(await page.locator("mark").first().textContent()).toBe("退款");
    await check("search");
    await page.getByLabel("Person").fill("nobody");
    await press(page, "Search");
    await textsOf(page.getByRole("alert")).toEqual([expect.stringContaining('is named "nobody"')]);

    await follow(page, "Usage");
    await follow(page, "By person");
    const people = page.getByRole("table", { name: "Person" });
    await textsOf(people.locator(".swatch")).toHaveLength(10);
    await check("usage");
    await page.getByRole("region", { name: "Limits today" }).scrollIntoViewIfNeeded();
    await check("limits");
    await people.getByRole("button").press("Enter");
    const costs = () => people.locator("tbody td:last-child");
    await textsOf(costs()).toSatisfy((all) => all.length >= 15);
    const amounts = (await costs().allTextContents()).map((text) => Number(text.slice(1)));
    expect(amounts).toEqual(amounts.toSorted((a, b) => b - a));

    await follow(page, "Schedules");
    await page.getByText(/cron 0 9 \* \* \* in Asia\/Tokyo/).waitFor();
    await press(page, "Cancel reminder");
    await check("schedules");
    if (width !== 390) continue;
    await press(page, "Cancel it for good");
    await page.getByText("Nothing is scheduled").waitFor();
  }
});
