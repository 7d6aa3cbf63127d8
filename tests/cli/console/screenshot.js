// Makes docs/guides/console.png from a real `wakeloop dev`, in which the demo model reviews some of Wakeloop's own files.
// Half of its answer is Chinese, so the machine needs a font for that.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { executablePath, launch, NO_CHROMIUM } from "./chromium.js";

const AGENT = `import { defineAgent, defineTool } from "wakeloop";
import { gitDiff } from "wakeloop/tools";

const commit = defineTool({
  name: "git_commit",
  description: "Commit the changes. In this demo it is never approved.",
  input: { type: "object", properties: { subject: { type: "string" } } },
  approval: "always",
  run() {
    throw new Error("The demo commits nothing.");
  },
});

export default defineAgent({
  name: "reviewer",
  instructions: "Review the changes in this repository, and write their commit message.",
  model: { contextTokens: 8000 },
  tools: [gitDiff({ projectRoot: "repository" }), commit],
});
`;

if (executablePath === undefined) throw new Error(NO_CHROMIUM);
const folder = mkdtempSync(join(tmpdir(), "wakeloop-screenshot-"));
writeFileSync(join(folder, "agent.ts"), AGENT);
cpSync("shared/engine/prompt", join(folder, "repository/prompt"), { recursive: true });
for (const args of [["init"], ["add", "--all"]])
  execFileSync("git", args, { cwd: join(folder, "repository"), stdio: "ignore" });

const dev = spawn(process.execPath, [resolve("dist/cli/main.js"), "dev", "--port", "0"], {
  cwd: folder,
  env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: "true" },
});
const closed = once(dev, "close");
let browser;
try {
  const address = await addressFrom(dev.stderr);
  browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, reducedMotion: "reduce" });
  await page.goto(`${address}#/session?name=http:review`);
  const box = page.getByLabel("Message", { exact: true });
  await page.getByLabel("As user").fill("demo");
  await box.fill("Write a commit message for my changes.");
  await box.press("Enter");
  await page.locator(".turn").getByText("answered").waitFor();
  await page
    .getByRole("link", { name: /^Model request/ })
    .last()
    .click();
  await box.fill('Run git_commit {"subject": "Add the prompt builder"}');
  await box.press("Enter");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.locator(".turn").getByText("waiting", { exact: true }).waitFor();
  await page.locator(".badge").waitFor();
  await box.blur();
  await page.screenshot({ path: "docs/guides/console.png" });
} finally {
  await browser?.close();
  dev.kill();
  await closed;
  rmSync(folder, { recursive: true, force: true });
}

async function addressFrom(input) {
  const lines = [];
  for await (const line of createInterface({ input })) {
    if (line.startsWith("The console is at ")) return line.split(" ").at(-1);
    lines.push(line);
  }
  throw new Error(`"wakeloop dev" ended before it served the console:\n${lines.join("\n")}`);
}
