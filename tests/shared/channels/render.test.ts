import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { split as discord } from "../../../shared/channels/discord/render.ts";
import { split as feishu } from "../../../shared/channels/feishu/render.ts";
import { split as github } from "../../../shared/channels/github/render.ts";
import { split as slack } from "../../../shared/channels/slack/render.ts";
import { split as telegram } from "../../../shared/channels/telegram/render.ts";
import { split as whatsapp } from "../../../shared/channels/whatsapp/render.ts";
import { check, TIMEOUT_MS } from "../../system/fuzz/runs.ts";
import { problemIn, visibleText } from "./markup.ts";

const SPLIT = { telegram, slack, discord, feishu, whatsapp, github };
/** A length that no message holds. */
const TOO_LONG = { telegram: 4200, slack: 12_000, discord: 2100, feishu: 30_000, whatsapp: 4200, github: 66_000 };
const Z = "\u200b";

const fence = (text, language = "") => `\`\`\`${language}\n${text}\n\`\`\``;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test.each([
  [
    "telegram",
    "# A *b*\n\n~~c~~ `<d>` & [e](https://x.io/?a&b)",
    '<b>A <i>b</i></b>\n\n<s>c</s> <code>&lt;d&gt;</code> &amp; <a href="https://x.io/?a&amp;b">e</a>',
  ],
  ["telegram", "**注意：**请看**这里**", "<b>注意：</b>请看<b>这里</b>"],
  ["telegram", "~5 to 6~ min", "~5 to 6~ min"],
  ["telegram", "Array<string> &amp; <b>*x*</b>", "Array&lt;string&gt; &amp; &lt;b&gt;<i>x</i>&lt;/b&gt;"],
  ["telegram", "**Ask @alice** or a@b.io", "<b>Ask</b> <code>@alice</code> or a@b.io"],
  ["telegram", "[Al](tg://user?id=1)", "Al (tg://user?id=1)"],
  ["telegram", "见https://x.io/a，好", '见<a href="https://x.io/a">https://x.io/a</a>，好'],
  ["telegram", "> a\n> > b", "<blockquote>a\n\nb</blockquote>"],
  [
    "telegram",
    "3. a\n   - [x] b\n4. c\n   ```sh\n   ls\n   ```",
    '3. a\n   • ☑ b\n4. c\n\n<pre><code class="language-sh">ls</code></pre>',
  ],
  ["telegram", "| n | 名字 |\n|--:|---|\n| 10 | a | b |", "<pre> n | 名字\n---|------\n10 | a | b</pre>"],
  ["telegram", "```js a.js\nb\n```", 'js a.js\n\n<pre><code class="language-js">b</code></pre>'],
  ["telegram", "> a\nb", "<blockquote>a</blockquote>\n\nb"],
  ["telegram", "42.", "42."],
  ["telegram", "#", "#"],
  ["slack", "<!channel> <@U1> `<!here>`", `\\<${Z}!channel> \\<${Z}@U1> \`<${Z}!here>\``],
  ["slack", fence("<!DOCTYPE html>", "html"), fence("<!DOCTYPE html>", "html")],
  ["slack", "![cat](https://x.io/c.png) snake_case, 1 < 2", "[cat](https://x.io/c.png) snake_case, 1 < 2"],
  ["discord", "#### A\n\n| a |\n|---|\n| b |", `### A\n\n${fence("a\n-\nb")}`],
  ["discord", "||a|| __b__ https://x.io/a_b_", "\\|\\|a\\|\\| **b** <https://x.io/a_b>\\_"],
  ["feishu", '<at user_id="all"></at> `<atomic>`', `\\<${Z}at user_id="all">\\</at> \`<atomic>\``],
  ["feishu", "![](https://x.io/c.png)", "[https://x.io/c.png](https://x.io/c.png)"],
  ["whatsapp", "# A\n\n**b** *c* ~~d~~ [e](https://x.io)", "*A*\n\n*b* _c_ ~d~ e (https://x.io)"],
  ["whatsapp", "**注意：**请看 un**real**", "*注意：* 请看 unreal"],
  ["whatsapp", "| a |\n|---|\n| b |", fence("a\n-\nb")],
  ["github", "@al, @org/team, &#64;bo, a@b.io", "`@al`, `@org/team`, `@bo`, a@b.io"],
  ["github", "@al@bo @cy. a@b.io@di", "`@al@bo` `@cy`. a@b.io`@di`"],
  ["github", "**~~旧。~~**新", `**~~旧。${Z}~~${Z}**新`],
  ["github", "[@al](https://x.io) https://x.io/@al", "[`@al`](https://x.io) <https://x.io/@al>"],
  ["github", "<!-- marker --> <img src=x>", "&lt;!-- marker --> \\<img src=x>"],
  ["github", "**注意：**请看 ~1~", `**注意：${Z}**请看 \\~1\\~`],
  ["github", "\\![a](https://x.io)", "\\![a](https://x.io)"],
  ["github", "1. a\n\n   ```sh\n   ls\n   ```\n\n> b\n>\n> c", "1. a\n\n   ```sh\n   ls\n   ```\n\n> b\n>\n> c"],
])("%s writes %j", (platform, markdown, markup) => {
  expect(SPLIT[platform](markdown).map((part) => part.markup)).toEqual([markup]);
});

test.each([
  ["telegram", "**Hi** @alice, [see](https://x.io/@al) <b>", `Hi @${Z}alice, see (https://x.io/%40al) <b>`],
  ["slack", "**a** & <!channel>", "a &amp; &lt;!channel&gt;"],
  ["discord", "**a** 2\\*3", "a 2\\*3"],
  ["feishu", '**a** <at user_id="all">', `a <${Z}at user_id="all">`],
  ["whatsapp", "# a\n\n- **b**", "a\n\n• b"],
  ["github", "**a** @al", fence("a @al")],
])("%s writes %j as plain text", (platform, markdown, plain) => {
  expect(SPLIT[platform](markdown).map((part) => part.plain)).toEqual([plain]);
});

test.each([
  ["telegram", "<b>a", false, "not closed"],
  ["telegram", "a & b", false, "unexpected &"],
  ["telegram", "<pre><b>a</b></pre>", false, "<b> in <pre>"],
  ["telegram", '<a href="tg://user?id=1">a</a>', false, "a link"],
  ["telegram", "<b>@</b>alice", false, "a mention"],
  ["telegram", "a".repeat(4097), true, "too long"],
  ["slack", "`<!here>`", false, "a mention"],
  ["slack", "a < b", true, "not escaped"],
  ["discord", "```js\na", false, "not closed"],
  ["feishu", '"'.repeat(8000), false, "too long"],
  ["feishu", '<at user_id="all">', true, "a mention"],
  ["feishu", "![a](https://x.io)", false, "image"],
  ["whatsapp", "\ud83d", false, "half of a character"],
  ["github", "*&#64;al*", false, "a mention"],
  ["github", "a <!-- b --> c", false, "raw HTML"],
  ["github", "```\na", false, "not closed"],
])("the validator of %s objects to sample %#", (platform, text, isPlain, problem) => {
  expect(problemIn[platform](text, isPlain)).toContain(problem);
});

// "§" stands for a word, and each gets a number of its own. With its Ω, none can be taken for a fence's language.
const WORDS = ["§", "§ §", "汉字§", "§。", "§😀", "👨‍👩‍👧‍👦§", "e\u0301§"];
const NOISE = [
  ...'* ** *** _ __ ~ ~~ ` `` \\ [ ] ( ) ![ < > & | # ! @ - + = : 1. " ： \t \r\n \ud83d \0'.split(" "),
  ...[
    " ",
    "  \n",
    "\n",
    "\n\n",
    "\n    ",
    "\n> ",
    "\n- ",
    "\n7. ",
    "\n```\n",
    "\n~~~\n",
    "\n---\n",
    "\n|-|-|\n",
    " ``` ",
  ],
  ...["@alice", "@org/team", "&#64;bob", "&lt;", "<!channel>", "<@U1>", '<at user_id="all">', "<!-- § -->", "<b>"],
  ...["https://x.io/@a_b ", "www.x.io ", "a@b.io", "[§](tg://user?id=1)", "![§](https://x.io/a.png)", "\n[^1]: §\n"],
];
const STYLED = [
  ["**", "**"],
  ["*", "*"],
  ["~~", "~~"],
  ["`", "`"],
  ["**", "：**请"],
  ["[", "](https://x.io/(a))"],
];

const markdowns = (tooLong) => {
  const joined = (item, glue, maxLength) =>
    fc.array(item, { minLength: 1, maxLength }).map((items) => items.join(glue));
  const sometimesLong = (item, glue) =>
    fc.tuple(item, fc.integer({ min: 0, max: 19 })).map(([text, roll]) => {
      const length = roll < 18 ? 1 : Math.ceil((tooLong * (roll - 17.4)) / (text.length + 4));
      return times(length, () => text).join(glue);
    });
  const atoms = joined(fc.oneof(fc.constantFrom(...WORDS), fc.constantFrom(...NOISE)), "", 6);
  const styled = fc.tuple(fc.constantFrom(...STYLED), atoms).map(([[open, close], text]) => open + text + close);
  const line = joined(fc.oneof(atoms, styled, fc.constant(" ")), "", 5);
  const row = fc.tuple(line, line).map((cells) => `| ${cells.join(" | ").replace(/[\r\n]/g, "")} |`);
  const { block } = fc.letrec((tie) => ({
    block: fc.oneof(
      { maxDepth: 3 },
      sometimesLong(line, " "),
      line.map((text) => `## ${text}`),
      sometimesLong(line, "\n").map((text) => fence(text, "json")),
      fc.tuple(row, sometimesLong(row, "\n")).map(([header, rows]) => `${header}\n|---|--:|\n${rows}`),
      sometimesLong(
        line.map((text) => `1. ${text}`),
        "\n",
      ),
      joined(tie("block"), "\n\n", 2).map((text) => `> ${text.replaceAll("\n", "\n> ")}`),
      joined(tie("block"), "\n\n", 2).map((text) => `- ${text.replaceAll("\n", "\n  ")}`),
    ),
  }));
  return joined(block, "\n\n", 5).map((text) => {
    let words = 0;
    return text.replaceAll("§", () => `Q${words++}Ω`);
  });
};

describe.each(Object.keys(SPLIT))("%s", (platform) => {
  const [split, tooLong] = [SPLIT[platform], TOO_LONG[platform]];

  /** Checks every part, and returns what is read of each: as markup, then as plain text. */
  function read(markdown) {
    const parts = split(markdown);
    expect(parts.length > 0).toBe(markdown.trim() !== "");
    return ["markup", "plain"].map((form) =>
      parts.map((part) => {
        expect(problemIn[platform](part[form], form === "plain")).toBeUndefined();
        return visibleText[platform](part[form], form === "plain");
      }),
    );
  }

  test(
    "any Markdown gives valid parts, with no word lost or reordered",
    () => {
      const words = (text) => text.match(/Q\d+Ω/g) ?? [];
      const property = fc.property(markdowns(tooLong), (markdown) => {
        // A table's header and a label's address may repeat, so only a word's first showing counts.
        for (const texts of read(markdown)) expect([...new Set(words(texts.join("")))]).toEqual(words(markdown));
      });
      check(property, 30);
    },
    TIMEOUT_MS,
  );

  test(
    "any characters give valid parts that are not much longer than the reply",
    () => {
      const unit = fc.oneof(fc.constantFrom(...NOISE), fc.string({ unit: "binary", minLength: 1, maxLength: 1 }));
      const property = fc.property(fc.string({ unit, maxLength: 60, size: "max" }), (markdown) => {
        const parts = split(markdown);
        for (const form of ["markup", "plain"]) {
          for (const part of parts) expect(problemIn[platform](part[form], form === "plain")).toBeUndefined();
          expect(parts.map((part) => part[form]).join("").length).toBeLessThanOrEqual(100 + 10 * markdown.length);
        }
      });
      check(property, 100);
    },
    TIMEOUT_MS,
  );

  test("the arguments in a request for approval keep their value", () => {
    const args = { to: "@alice <!channel> <@U1> <at id=all>", run: "```\n*a* _b_ <i> &amp; \\@bob 注意 😀" };
    for (const [text] of read(fence(JSON.stringify(args, null, 2), "json"))) expect(JSON.parse(text)).toEqual(args);
    const harmless = JSON.stringify({ run: 'rm *_a_* && echo "`b`" > <c> a@b.io' }, null, 2);
    expect(read(fence(harmless, "json"))).toEqual([[harmless], [harmless]]);
  });

  test("long code is cut between lines, and each part has the fence and its language", () => {
    const code = times(tooLong / 10, (index) => `x${index} = f(${index}) * 2`).join("\n");
    const unclosed = `\`\`\`python\n${code}`;
    for (const texts of read(unclosed)) expect(texts.join("\n")).toBe(code);
    const opening = { telegram: '<pre><code class="language-python">', whatsapp: "```\n" }[platform] ?? "```python\n";
    expect(new Set(split(unclosed).map(({ markup }) => markup.slice(0, opening.length)))).toEqual(new Set([opening]));
  });

  test("a long list is cut between items, and its numbers go on", () => {
    const parts = split(times(tooLong / 10, (index) => `1. item ${index + 1}\n   - detail`).join("\n"));
    expect(parts.length).toBeGreaterThan(1);
    for (const { markup } of parts) expect(markup).toMatch(/^(\d+)\. item \1\n.*detail$/s);
  });

  test("each part of a long table has its header", () => {
    const [texts] = read(`| Name | Size |\n|---|---|\n${"| a file | 12 kB |\n".repeat(tooLong / 10)}`);
    for (const text of texts) expect(text).toMatch(/^Name[\s|]+Size/);
    expect(texts.join("").match(/a file/g)).toHaveLength(tooLong / 10);
  });

  test("a heading stays with what follows it", () => {
    const [texts] = read(`# Title\n\n${"word ".repeat(tooLong / 12)}\n\n`.repeat(6));
    for (const text of texts) expect(text).toMatch(/^Title.*word$/s);
  });

  test("no character is cut", () => {
    for (const texts of read(`a${"👨‍👩‍👧‍👦".repeat(tooLong / 10)}`))
      for (const text of texts) expect(text).toMatch(/^a?(👨‍👩‍👧‍👦)+$/u);
  });

  test.each([
    ["one word", "Q".repeat(70_000)],
    ["one row", `| a | b |\n|---|---|\n| ${"Q ".repeat(35_000)} | c |`],
    ["cells", `${"|Q".repeat(20_000)}\n${"|-".repeat(20_000)}\n${"Q\n".repeat(500)}`],
    ["one address", `[Q](https://x.io/${"Q".repeat(70_000)})`],
    ["quotes in quotes", `${"> ".repeat(5000)}Q`],
    ["lists in lists", `${"- ".repeat(5000)}Q`],
    ["styles in styles", `${"*Q _".repeat(1000)}Q${"_ Q*".repeat(1000)}`],
    ["backticks", `Q ${"`".repeat(70_000)} Q`],
  ])("no end of %s loses nothing", (_, markdown) => {
    const count = (text) => text.split("Q").length;
    expect(count(read(markdown)[1].join(""))).toBe(count(markdown));
  });
});
