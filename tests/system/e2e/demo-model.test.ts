import { expect, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { agentSource, wakeloop } from "../../support/processes.ts";

test("the demo model answers the person, and none of the sections around the message", async () => {
  const tools = `defineTool({ name: "show", description: "Show.", run: () => "Shown.",
    promptPosition: ["before-history", "before-input", "after-input"], formatPrompt: () => "Be kind." })`;
  const cwd = folderWith({ "agent.ts": agentSource({ tools }) });
  const { stdout } = await wakeloop(["chat"], { cwd, input: "Hello\nshow\n[Section] typed\n" });
  expect(stdout).toMatch(/You said: "Hello".*The tool answered:\n\nShown\..*You said: "\[Section\] typed"/s);
});
