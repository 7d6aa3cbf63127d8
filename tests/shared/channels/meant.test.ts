// What a person sees of a reply. Every folder of shared/channels that has a render.ts gets every case.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Marked } from "marked";
import { describe, expect, test } from "vitest";
import { defuseLinks } from "../../../shared/channels/markdown/links.ts";
import { parse } from "../../../shared/channels/markdown/parse.ts";
import { draftOf } from "../../../shared/channels/slack/render.ts";
import { CHECKOUT } from "../../support/folders.ts";
import { problemIn, visibleText } from "./markup.ts";

const CHANNELS = join(CHECKOUT, "shared/channels");
const PLATFORMS = readdirSync(CHANNELS).filter((name) => existsSync(join(CHANNELS, name, "render.ts")));
const lines = (strings) => strings.raw[0].trim().split("\n");

/** Each is shown with every character. */
const LITERAL = lines`
__main__.py
Use _id or class_ here
Rename _private_var to file_name_.txt
__init__
__init__ and __del__
if __name__ == "__main__":
obj.__dict__, __FILE__ and __proto__
src/__tests__/a.js
pkg/_internal_/x and _config_.yml
snake_case_name and other_name_here
self._a and self.b_
2*3*4
2*3 and 4*5
a * b * c
a*b + c*d
width*height*depth
(a+b)*(c+d)*(e+f)
1.5*-2*.5
5%*3*2
2**8 and 3**2
x**2 + y**2
2**n - 2**k
a**b**c
10**-3 and 10**-6
(a+b)**2 - (a-b)**2
计算2*3*4的值
3米*4米*5米
体积=长*宽*高
src/*/*.js
**/*.ts
**/*.ts and **/*.js
src/**/*.ts, lib/**/*.ts
**/node_modules/**
(src/**, lib/**)
*.js and *.ts
*.js,*.ts
*.test.* or *.spec.*
*.*
*.log and tmp*
*_test.go and test_*
*-dev and lib-*
logs/*/2024/*
*foo*.txt
*.example.com and *.example.org
*args, **kwargs
f(*args, **kwargs)
COUNT(*) and SUM(*)
"*" or "*"
*/5 * * * *
user:*:name and user:*:id
s/\./_/g
4111****1111 and 5500****0004
j***@x and a***@y
~/a and ~/b
~5 to ~10
5~10 or 20~30
C:\Users\ana\.ssh
C:\Users\ana\_work\*.txt
C:\*\*.txt
C:\$Recycle.Bin
C:\Program Files\_app\[old]
C:\用户\.ssh
%USERPROFILE%\.aws
..\..\_build
.\.venv\Scripts
src\lib\_util.py
\\server\share
\\nas\c$\.hidden
\\fileserver
\\?\C:\temp
\d+\.\d+
^\s*\[(\w+)\]\s*$
\(\d{3}\)
^\[.*\]$
example\.com
192\.168\.0\.1
.*foo.*
a.*b.*c
(.*)-(.*)
[a-z]*[0-9]*
[a-z](x|y)
handlers[name](event)
¯\_(ツ)_/¯
List<String>
<T>
Map<K, List<V>>
vector<std::string>
<host:port>
https://x.io/a_b_c/d_e
https://x.io/pkg/__init__.py
`;

/** The Markdown, and its runs as they are meant. */
const STYLED = [
  ["**bold**, *italic*, _also_, ~~gone~~", "<b>bold</b>, <i>italic</i>, <i>also</i>, <s>gone</s>"],
  ["__bold__ and __two words__", "<b>bold</b> and <b>two words</b>"],
  ["***both*** and **a *b* c**", "<bi>both</bi> and <b>a </b><bi>b</bi><b> c</b>"],
  ["***a** b* and **c *d***", "<bi>a</bi><i> b</i> and <b>c </b><bi>d</bi>"],
  ['(*see*), "**this**", *that*.', '(<i>see</i>), "<b>this</b>", <i>that</i>.'],
  ["**yes**/**no** or *a*/*b*", "<b>yes</b>/<b>no</b> or <i>a</i>/<i>b</i>"],
  ["**$5**, **50%**, **-3** and *2*", "<b>$5</b>, <b>50%</b>, <b>-3</b> and <i>2</i>"],
  ["**/help**, **src/** and **.env**", "<b>/help</b>, <b>src/</b> and <b>.env</b>"],
  ["the *n*th un**believ**able **H**2O", "the <i>n</i>th un<b>believ</b>able <b>H</b>2O"],
  ["**Note:**text", "<b>Note:</b>text"],
  ["**2*3*4 = 24**", "<b>2*3*4 = 24</b>"],
  ["*so 2*3 is 6*", "<i>so 2*3 is 6</i>"],
  ["**so 2**8 = 256**", "<b>so 2**8 = 256</b>"],
  ["**Edit __init__.py now**", "<b>Edit __init__.py now</b>"],
  ["**src/*/*.js** and *.ts are *in*", "<b>src/*/*.js</b> and *.ts are <i>in</i>"],
  ["**Pass *args on**", "<b>Pass *args on</b>"],
  ["**C:\\Users\\ana\\.ssh** or **D:\\**", "<b>C:\\Users\\ana\\.ssh</b> or <b>D:\\</b>"],
  ["**注意：**请看*“这里”*和**API**文档", "<b>注意：</b>请看<i>“这里”</i>和<b>API</b>文档"],
  ["这是*重点*，共**3**个，用Python**很好**", "这是<i>重点</i>，共<b>3</b>个，用Python<b>很好</b>"],
  ["これは***「大事」***です。**강조**는", "これは<bi>「大事」</bi>です。<b>강조</b>는"],
  ["\\*not italic\\* \\_nor this\\_ my\\_name", "*not italic* _nor this_ my_name"],
  ["2\\*3\\*4 and \\_\\_init\\_\\_.py and \\*.js", "2*3*4 and __init__.py and *.js"],
  ["\\# 1\\. \\[a\\] \\\\ C:\\\\Users\\\\ana", "# 1. [a] \\ C:\\Users\\ana"],
  ["\\(2\\pi\\)", "(2\\pi)"],
  ["`a*b*c` `C:\\` *d*", "a*b*c C:\\ <i>d</i>"],
];

/** The Markdown, and what is seen of it, with any bullet, rule or padding. */
const BLOCKS = [
  ["| a | b |\n|---|---|\n| `x|y` | 2*3*4 |", /x\|y[\s|]+2\*3\*4$/],
  ["| a | b |\n|---|---|\n| one<br>two | <br> |", /one two[\s|]+<br>$/],
  ["| a | b |\n|---|---|\n| 1 | 2 |\nThat is all.", /2\s+That is all\.$/],
  ["```\n__a__ \\* <b>\n\n\n  c\n```", /^__a__ \\\* <b>\n\n\n {2}c$/],
  ["# __init__.py\n\n> 2*3*4", /^__init__\.py\s+(> )?2\*3\*4$/],
];

/** The Markdown, and how deep each of its items is. */
const LISTS = [
  ["- a\n  - b\n    - c\n- d", [1, 2, 3, 1]],
  ["- a\n    - b\n        - c\n- d", [1, 2, 3, 1]],
  ["* a\n\t* b\n* c", [1, 2, 1]],
  ["1. a\n   - b\n2. c", [1, 2, 1]],
  ["1. a\n  - b\n    - c\n  - d\n2. e\n\n  - f", [1, 2, 3, 2, 1, 2]],
  ["1. a\n  1. b\n  2. c\n2. d", [1, 2, 2, 1]],
  ["10. a\n   - b\n11. c", [1, 2, 1]],
  ["• a\n  • b\n• c", [1, 2, 1]],
];

const unspaced = (text) => text.replace(/\s/g, "");
const untagged = (text) => text.replace(/<\/?(b|i|bi|s)>/g, "");

function runsIn(markdown) {
  const tagged = ({ text, bold, italic, strike }) => {
    const tag = [bold && "b", italic && "i", strike && "s"].filter(Boolean).join("");
    return tag ? `<${tag}>${text}</${tag}>` : text;
  };
  return parse(markdown)
    .flatMap(({ runs }) => runs.map(tagged))
    .join("");
}

test.each(STYLED)("%s has its styles", (markdown, meant) => expect(runsIn(markdown)).toBe(meant));

describe.each(PLATFORMS)("%s", async (platform) => {
  const { split } = await import(join(CHANNELS, platform, "render.ts"));
  function seen(markdown, form) {
    const [{ [form]: message }] = split(markdown);
    expect(problemIn[platform](message, form === "plain")).toBeUndefined();
    return visibleText[platform](message, form === "plain");
  }

  // Previews are made of one of these two forms, except on Slack.
  describe.each(["markup", "plain"])("as %s", (form) => {
    test("names, sums, globs and paths keep every character", () => {
      const texts = LITERAL.flatMap((text) => [text, `Use ${text} here, or ${text} there.`]);
      expect(texts.map((text) => seen(text, form))).toEqual(texts);
    });

    test("they do so beside real emphasis", () => {
      const shown = LITERAL.map((text) => seen(`**One** *two* ${text} *three* **four**`, form));
      expect(shown).toEqual(LITERAL.map((text) => `One two ${text} three four`));
    });

    // WhatsApp puts spaces around a style in Chinese.
    test("emphasis and escapes leave no mark", () => {
      const shown = STYLED.map(([markdown]) => unspaced(seen(markdown, form)));
      expect(shown).toEqual(STYLED.map(([, meant]) => unspaced(untagged(meant))));
    });

    test("tables and code keep their content", () => {
      for (const [markdown, shown] of BLOCKS) expect(seen(markdown, form)).toMatch(shown);
    });
  });

  test("code in a list keeps its tabs", () => {
    expect(split("- a\n  ```make\n  all:\n  \tcc *.c\n  ```")[0].markup).toMatch(/all:\n *\tcc \*\.c/);
  });

  test.each(LISTS)("%j keeps its levels and numbers", (markdown, depths) => {
    const items = split(markdown)[0].markup.split("\n").filter(Boolean);
    const indents = items.map((item) => item.search(/\S/));
    const levels = [...new Set(indents)].sort((a, b) => a - b);
    expect(indents.map((indent) => levels.indexOf(indent) + 1)).toEqual(depths);
    expect(items.join().match(/\d+/g)).toEqual(markdown.match(/\d+/g));
  });
});

describe("Slack's preview", () => {
  test("keeps every character", () => {
    expect(LITERAL.map((text) => visibleText.slack(draftOf(text)))).toEqual(LITERAL);
  });

  test("leaves code alone, and grows by appending while ordinary Markdown is written", () => {
    const markdown =
      "# A\n\n* **Bold** *it*, _it_, ~~no~~ and my_name\n\n***\n\n```py\n__init__ = a*b*c\n\n~1\n```\n`2`";
    for (let end = 0; end <= markdown.length; end++)
      expect(draftOf(markdown.slice(0, end))).toBe(markdown.slice(0, end));
  });
});

describe("once links are defused", () => {
  const defused = (markdown) => defuseLinks(markdown, async () => false);

  test("the text is the same to our parser and to another", async () => {
    for (const text of [...LITERAL, "\\alpha"]) {
      const markdown = await defused(`${text} <b>`);
      expect([runsIn(markdown), visibleText.github(markdown)]).toEqual([`${text} <b>`, `${text} <b>`]);
    }
  });

  test.each(["x4711\\.evil\\.io", "x4711.e*vi*l.i*o* and 2*3"])(
    "no other parser makes an address of %s",
    async (text) => {
      expect(new Marked().parse(await defused(text)).replace(/<code>.*?<\/code>|<[^>]*>/g, "")).not.toContain(
        "evil.io",
      );
    },
  );
});
