import { describe, expect, test } from "vitest";
import * as z from "zod";
import { caseFromSession, withCase } from "../../../../infra/eval/from-session.ts";
import { Scrubber } from "../../../../shared/inspect/replay/scrub.ts";
import { tool } from "../../../support/agents.ts";
import { agentWith, calling, played } from "./support.ts";

const claims = {
  email: "zoe.quist@acme.example",
  given_name: "Zoë",
  profile: { name: "Ida Quist", phone: "+4915112345678" },
  birthdate: "1984-02-29",
  customer_id: "cus_Nff88",
  user_role: "auditor",
};
const sender = { id: "telegram:47110815", claims: JSON.stringify(claims) };

describe.each([
  ["a saved replay", async ({ save }) => (await save()).json],
  [
    "a case from a session",
    async ({ ports, agent }) => withCase(undefined, (await caseFromSession(ports, agent, "http:558812", {})).entry),
  ],
])("%s", (_what, write) => {
  const written = async (text, result = () => "Found.") => {
    const tools = [tool("look", result, { when: ({ person }) => person.claims.user_role === "auditor" })];
    const people = { marguerite: { ids: ["http:mdupont"] } };
    const world = await played({ tools, people }, [text, calling("look")], { sender, session: "http:558812" });
    return { file: await write(world), url: world.ports.url };
  };

  test.each([
    ["in any letter case", "MARGUERITE, MDupont, ZOË, Zoe.Quist@Acme.example", /marguerite|dupont|zoë|quist/i],
    ["as a URL or JSON spells them", "?to=zoe.quist%40acme.example&n=Zo%c3%ab Zo\\u00eb", /quist|Zo%|Zo\\/i],
    ["in any personal claim", "Ida, Mrs Quist, 1984-02-29, cus_Nff88, +4915112345678", /Ida|Quist|1984-|Nff88|49151/],
    ["of the chat", "Chat 558812, user 47110815", /558812|47110815/],
  ])("has no ids or names %s", async (_how, text, leak) => {
    expect((await written(text)).file).not.toMatch(leak);
  });

  test("has no address that still works", async () => {
    let callback = "";
    const { file, url } = await written("Hello.", (_input, ctx) => {
      callback = ctx.callbackUrl;
      return `${callback} https://s3.example/a?X-Amz-Signature=deadbeef99`;
    });
    for (const part of [url, callback.split("/").at(-1), "deadbeef99"]) expect(file).not.toContain(part);
  });

  test("keeps other words, and a claim that says what someone may do", async () => {
    const text = "Idaho, liquistic, 471108150, an auditor at http://a.example";
    const { file } = await written(text);
    expect(file).toContain(text);
    expect(file).toMatch(/user_role\W+auditor/);
  });
});

test("in JSON, an id stays a number, and keys and secrets that are numbers are replaced", () => {
  const logs = [{ sender: { id: "telegram:4711" } }, { sender: { id: "slack:U01AB", name: "Ana" } }];
  const scrubber = new Scrubber(agentWith(), logs, { secrets: { PIN: "90817263" }, keptClaims: new Set() });
  expect(scrubber.json({ U01AB: ["<@U01AB>", 4711, 90817263, "a\\nAna", "banana", 47110, 0, -1.5] })).toEqual({
    "person-2": ["<@person-2>", 1001, "[secret]", "a\\nperson-3", "banana", 47110, 0, -1.5],
  });
});

test("another letter case is spared where it is a word of a schema, or has two letters", () => {
  const tools = [tool("set", () => "", { input: z.object({ month: z.enum(["MAY"]) }) })];
  const logs = [{ sender: { id: "http:no", name: "May" } }];
  const scrubber = new Scrubber(agentWith({ tools }), logs, { secrets: {}, keptClaims: new Set() });
  expect(scrubber.text("May mAY MAY NO")).toBe("person-2 person-2 MAY NO");
});
