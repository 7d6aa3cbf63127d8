import { expect } from "vitest";
import { textMessage } from "../../../shared/engine/text-message.ts";
import { defineAgent, heartbeat } from "../../../shared/index.ts";
import { submit } from "../../../shared/runtime/http/request.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { isPaused } from "../../../shared/storage/pause.ts";
import { agentTool, handoff } from "../../../shared/tools/index.ts";
import { obedient } from "../../shared/runtime/waits/support.ts";
import { resultsIn, setUp, tool } from "../../support/agents.ts";
import { until } from "../../support/processes.ts";
import { answer, browserTest, consoleOf, open, pane, picture, say, sessionAt, textsOf, unfold } from "./support.ts";

const MARKUP = `<img src="https://example.com/a.png" onerror="alert(1)"><script>alert(2)</script>&amp;#?`;
const guarded = tool("deploy", () => "Deployed.", { approval: "always" });

browserTest("markup in a message, a result, a person or a name stays text, and Markdown loads nothing", async () => {
  const reply = `${MARKUP}\n\n![pixel](https://example.com/b.png) [run](javascript:alert(3)) [data](data:text/html,x)
[docs](https://example.com/docs)\n\n1. one\n   - inner\n2. two\n\n> quoted\n\n| a | b |\n|---|--:|\n| 1 | 2 |`;
  const agent = setUp([{ call: "look", input: { at: MARKUP } }, reply], { tools: [tool("look", () => MARKUP)] });
  await agent.bot.send(MARKUP, { session: MARKUP, user: MARKUP });
  const page = await open((await consoleOf(agent)).address);
  const injected = () => page.locator("main :is(img, script, iframe, [onerror])").count();

  await textsOf(page.locator("tbody a")).toEqual([`http:${MARKUP}`, `http:${MARKUP}`]);
  expect(await injected()).toBe(0);
  await page.locator("tbody a").first().click();
  await textsOf(page.locator("[data-role=user] > p")).toEqual([MARKUP]);
  expect([await page.getByRole("heading", { level: 1 }).textContent(), await page.title()]).toEqual([
    `http:${MARKUP}`,
    `http:${MARKUP} · Wakeloop`,
  ]);
  const markdown = page.locator(".markdown");
  expect(await markdown.textContent()).toContain('onerror="alert(1)"><script>alert(2)</script>');
  const links = await markdown.locator("a").evaluateAll((all) => all.map(({ href }) => href));
  expect([links.includes("https://example.com/docs"), links.filter((href) => !href.startsWith("https:"))]).toEqual([
    true,
    [],
  ]);
  expect(await markdown.locator("ol > li > ul > li, blockquote, td").allTextContents()).toEqual([
    "inner",
    "quoted",
    "1",
    "2",
  ]);

  await page
    .getByRole("link", { name: /^Model request/ })
    .last()
    .click();
  await page.locator("summary", { has: page.locator("[data-kind=tool]") }).click();
  await page.getByText("Open the whole output").click();
  await textsOf(page.locator(".piece pre, [data-role=tool] pre")).toEqual([MARKUP, MARKUP]);
  expect(await injected()).toBe(0);
  await picture(page, "markup");
  await page.getByRole("link", { name: "Usage" }).click();
  await textsOf(page.locator(".session-name")).toEqual([`http:${MARKUP}`]);
  expect(await injected()).toBe(0);
});

browserTest("10,000 sessions open by pages, and the address keeps the page", async () => {
  const agent = setUp([]);
  const logs = new Logs(agent.bot.host.cloud.ports(), "test");
  const message = { ...textMessage("one", "/help", 0), sender: { id: "http:ana" }, replyTo: null, hops: 0 };
  for (let index = 0; index < 10_000; index++)
    await logs.commit(await logs.load(`http:${index}`), [{ kind: "commanded", message }]);
  const page = await open((await consoleOf(agent)).address);
  const [names, seen] = [page.locator("tbody .session-name"), new Set()];
  let shown = [];
  for (let pages = 0; pages < 3; pages++) {
    if (pages > 0) await page.getByRole("link", { name: "Next page" }).click();
    await textsOf(names).toSatisfy((all) => all.length === 50 && !all.some((name) => seen.has(name)));
    shown = await names.allTextContents();
    for (const name of shown) seen.add(name);
  }
  await page.reload();
  await textsOf(names).toEqual(shown);
  await page.getByLabel("Open a session by name").fill("9999");
  await page.keyboard.press("Enter");
  await textsOf(page.locator("[data-role=user] > p")).toEqual(["/help"]);
});

browserTest("a session of 10,000 steps opens at its end, and goes back by pages", async () => {
  const agent = setUp(["Done."]);
  await agent.bot.send("Message 0.");
  // The two records of that real turn, again and again under new ids.
  const logs = new Logs(agent.bot.host.cloud.ports(), "test");
  let snapshot = await logs.load("http:test");
  const turn = [];
  for await (const { events } of logs.records(snapshot.ref, 0)) turn.push(JSON.stringify(events));
  for (let number = 1; number < 5000; number++) {
    for (const events of turn) {
      const copy = events.replace(/_[0-9a-f]{24}/g, `_${number}`).replace("Message 0.", `Message ${number}.`);
      snapshot = await logs.commit(snapshot, [
        ...JSON.parse(copy),
        ...(number % 20 || events === turn[0] ? [] : [{ kind: "cleared" }]),
      ]);
    }
  }
  const page = await open(sessionAt((await consoleOf(agent)).address, "http:test"));
  await page.getByText("10,000 steps").waitFor();
  const messages = (from, length) => Array.from({ length }, (_, index) => `Message ${from + index}.`);
  const [said, turns] = [page.locator("[data-role=user] > p"), page.locator(".turn-request")];
  await textsOf(said).toEqual(messages(4975, 25));
  await textsOf(turns).toEqual(messages(4990, 10).reverse());
  await page.getByRole("link", { name: "Earlier messages" }).click();
  await textsOf(said).toEqual(messages(4950, 25));
  await page.getByRole("link", { name: "Earlier turns" }).click();
  await textsOf(turns).toEqual(messages(4980, 10).reverse());
  await page.getByRole("link", { name: /^Model request/ }).click();
  await page.reload();
  await textsOf(pane(page, "Prompt").locator("pre").last()).toEqual(["Message 4989."]);
  await textsOf(said).toEqual(messages(4950, 25));
  await page.getByRole("link", { name: "Latest messages" }).click();
  await textsOf(said).toEqual(messages(4975, 25));
});

for (const width of [1440, 375]) {
  browserTest(`the keyboard alone chats, approves, opens a prompt and pauses, at ${width} px`, async () => {
    const agent = setUp([{ call: "deploy" }, "It is live."], { tools: [guarded] });
    const page = await open((await consoleOf(agent)).address, { viewport: { width, height: 800 } });
    const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
    async function press(locator, key) {
      for (let tabs = 0; !(await hasFocus(locator)); tabs++) {
        expect(tabs).toBeLessThan(40);
        await page.keyboard.press("Tab");
      }
      expect(await locator.evaluate((element) => getComputedStyle(element).outlineStyle)).toBe("solid");
      await page.keyboard.press(key);
    }
    await press(page.getByRole("button", { name: "New chat" }), "Enter");
    await press(page.getByRole("textbox", { name: "Message" }), "G");
    for (const key of ["Shift+Enter", "o", "Enter"]) await page.keyboard.press(key);
    await answer(agent);
    await press(page.getByRole("button", { name: "Approve" }), "Space");
    await answer(agent);
    await page.getByRole("log").getByText("It is live.").waitFor();
    expect(agent.model.requests[0].messages.at(-1).text).toBe("G\no");
    expect(await hasFocus(page.getByRole("textbox", { name: "Message" }))).toBe(true);

    if (width < 900) await press(page.getByRole("link", { name: "Timeline" }), "Enter");
    const request = page.getByRole("link", { name: /^Model request/ }).nth(1);
    await press(request, "Enter");
    await press(pane(page, "Prompt").locator("summary").first(), "Enter");
    await pane(page, "Prompt").getByText("The deploy tool.").waitFor();
    await page.keyboard.press("Escape");
    await until(() => hasFocus(request));

    await press(page.getByRole("switch", { name: "Pause" }), "Space");
    await page.getByRole("status").getByText("The agent is paused.").waitFor();
    expect(await isPaused(agent.bot.host.cloud.ports(), "test")).toBe(true);
    await page.keyboard.press("Space");
    await page.getByRole("switch", { checked: false }).waitFor();
    expect(await isPaused(agent.bot.host.cloud.ports(), "test")).toBe(false);
  });
}

browserTest("a person's approval is denied in their name, and another channel's session takes no message", async () => {
  const agent = setUp([{ call: "deploy" }, "Very well.", { call: "deploy" }], { tools: [guarded] });
  await agent.bot.send("Deploy.", { user: "ana" });
  const { address } = await consoleOf(agent);
  const page = await open(sessionAt(address, "http:test"));
  await page.getByRole("button", { name: "Switch to ana, who asked" }).click();
  await page.getByRole("button", { name: "Deny" }).click();
  await answer(agent);
  expect(resultsIn(agent.model.requests[1])).toEqual([expect.stringContaining("denied")]);

  await submit(agent.bot.host.cloud.ports(), { agent: "test", session: "slack:C1" }, { text: "Deploy.", images: [] });
  await agent.bot.run();
  await page.goto(sessionAt(address, "slack:C1"));
  await page.getByRole("log").getByText("May I run this?").waitFor();
  expect(await page.locator("main :is(button, textarea)").allTextContents()).toEqual(["Stop", "Take over"]);
  await page.locator(".waterfall summary", { hasText: /^Approval/ }).click();
  await textsOf(page.locator(".span-details")).toEqual([expect.stringMatching(/The asker or an owner.*Expires/)]);
  await page.getByRole("button", { name: "Stop" }).click();
  await answer(agent);
  await textsOf(page.locator(".session-head .status")).toEqual(["idle"]);
  await pane(page, "Timeline").getByText("stopped", { exact: true }).waitFor();

  await page.goto(sessionAt(address, "slack:C2"));
  await page.getByText("There is no such session").waitFor();
  expect(await page.locator(".session-head .status").count()).toBe(0);
});

browserTest("a message whose sending failed is kept, and sent again it is the same message", async () => {
  const agent = setUp(() => "Done.");
  const page = await open(sessionAt((await consoleOf(agent)).address, "http:test"));
  await page.route("**/api/send", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await say(page, "Once.");
  await page.getByRole("alert").waitFor();
  await page.getByRole("button", { name: "Send" }).click();
  await page.locator(".queued").waitFor();
  await answer(agent);
  await textsOf(page.locator(".message p")).toEqual(["Once.", "Done."]);
});

browserTest("the key leaves the address, and without it the page says what to open", async () => {
  const { url, address } = await consoleOf(setUp([]));
  const page = await open(address);
  await page.getByText("No sessions yet").waitFor();
  expect(page.url()).toBe(`${url}/`);
  await textsOf((await open(url)).getByRole("alert")).toEqual([
    expect.stringContaining("address that wakeloop printed"),
  ]);
});

/** Runs in the page: the texts whose contrast with what is behind them is under WCAG's 4.5. */
function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  return [...document.body.querySelectorAll("*")]
    .filter((element) => element.checkVisibility() && [...element.childNodes].some((node) => node.data?.trim()))
    .filter((element) => {
      const ratio = luminance(behind(element)) / luminance([getComputedStyle(element).color]);
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.outerHTML);
}

browserTest("every view has its facts, enough contrast and no sideways scroll, in light, dark and narrow", async () => {
  let failures = 1;
  const script = ({ messages }) => {
    const { text } = messages.at(-1);
    if (text === "Deploy.") return failures-- > 0 ? { fail: "Overloaded" } : { call: "deploy" };
    return text === "Look."
      ? { call: "look" }
      : `## Findings\n\nAll is **well**.\n\n${"- A line of the report\n".repeat(3)}`;
  };
  const agent = setUp(script, {
    tools: [guarded, tool("look", () => Promise.reject(new Error("Nothing to see.")))],
    heartbeats: [heartbeat({ name: "digest", cron: "0 9 * * *", prompt: "Sum up the day.", to: "http:ops" })],
    people: { ana: { ids: ["http:ana"] }, bo: { ids: ["http:bo"] } },
    model: { contextTokens: 8000, prices: { input: 30, output: 150 } },
  });
  for (let day = 0; day < 5; day++) {
    await agent.bot.send("Look.", {
      user: day % 2 ? "bo" : "ana",
      session: day % 2 ? "a-long-name-".repeat(6) : "test",
    });
    await agent.bot.clock.advance(86_400_000);
  }
  await agent.bot.send("Deploy.", { user: "ana" });
  const { address } = await consoleOf(agent);
  const looks = {
    light: { colorScheme: "light" },
    dark: { colorScheme: "dark" },
    narrow: { colorScheme: "light", viewport: { width: 360, height: 740 } },
  };
  const backgrounds = new Set();
  for (const [look, options] of Object.entries(looks)) {
    const page = await open(address, options);
    await page.clock.setFixedTime(agent.bot.clock.now());
    async function check(name, locator, facts) {
      await textsOf(locator).toEqual(facts.map((fact) => expect.stringMatching(fact)));
      await picture(page, `${name}-${look}`);
      const overflowing = await page
        .locator("html, main, .pane-body")
        .evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className));
      expect([name, look, overflowing, await page.evaluate(faintTexts)]).toEqual([name, look, [], []]);
    }
    const follow = (name) => page.getByRole("link", { name }).first().click();
    await check("sessions", page.locator("tbody tr"), [
      /http:test.*waiting.*ana.*\$0\./,
      /http:ops.*idle/,
      /a-long.*bo/,
    ]);
    await follow("http:test");
    await check("chat", page.locator(".actions button"), [/Approve/, /Deny/]);
    if (look === "narrow") await follow("Timeline");
    await unfold(page, ".turn");
    await check("timeline", page.locator(".turn:first-child .span"), [
      /^Queued/,
      /^Model request.*Overloaded/,
      /^Retry wait/,
      /^Model request/,
      /^deploy awaiting/,
      /^Approval/,
      /^Reply/,
    ]);
    await page.locator(".turn:first-child a").last().click();
    await check("prompt", page.locator(".window strong"), [/^About \d+ of 8,000 tokens$/]);
    await follow("Usage");
    await check("usage", page.locator(".swatch"), [/message|heartbeat digest/, /message|heartbeat digest/]);
    await follow("By person");
    await textsOf(page.locator(".swatch")).toEqual(expect.arrayContaining(["ana", "bo"]));
    expect(await page.getByRole("img", { name: /: [1-9][\d,]* tokens/ }).count()).toBe(6);
    await follow("Schedules");
    await check("schedules", page.getByRole("article"), [/digest.*Next runin 9 hours.*Last run15 hours ago.*answered/]);
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  expect(backgrounds.size).toBe(2);
});

browserTest("a desk's buttons approve and release, and a sub-agent's wait leads to its session", async () => {
  const refund = tool("refund", () => "Paid.", { approval: "always", approvalTo: "http:desk" });
  const tools = [refund, handoff({ to: "http:desk" }), agentTool(defineAgent({ name: "helper" }))];
  const agent = setUp(obedient, { tools });
  const { bot } = agent;
  await bot.send("Call refund", { session: "a", user: "ana" });
  await bot.send('Call handoff {"reason":"Upset."}', { session: "b", user: "bo" });
  await bot.send('Call helper {"task":"Look."}', { session: "c" });
  const { address } = await consoleOf(agent);
  const page = await open(sessionAt(address, "http:desk"));
  const buttons = page.getByRole("log").getByRole("button");
  await textsOf(buttons).toEqual(["Approve", "Deny", "Release"]);
  await page.getByText("1 request open, 1 case open").waitFor();
  for (const left of [["Release"], []]) {
    await buttons.first().click();
    await answer(agent);
    await textsOf(buttons).toEqual(left);
  }
  expect([(await bot.read("a")).messages.at(-1).text, (await bot.read("b")).status]).toEqual(["Saw: Paid.", "idle"]);

  await page.goto(sessionAt(address, "http:c"));
  await pane(page, "Timeline").getByText("Sub-agent helper").click();
  await page.getByRole("link", { name: /^sub_agent:/ }).click();
  await textsOf(page.locator("[data-role=user] > p")).toEqual(["Look."]);
  await page.getByRole("link", { name: "Parent session" }).click();
  await textsOf(page.getByRole("heading", { level: 1 })).toEqual(["http:c"]);
});
