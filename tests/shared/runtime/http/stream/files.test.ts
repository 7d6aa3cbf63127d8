import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { DefaultChatTransport } from "ai";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { toolReturn } from "../../../../../shared/index.ts";
import { textIn, tool } from "../../../../support/agents.ts";
import { BASE, serveAgent, until } from "./support.ts";

const NAME = "résumé 1.csv";
const BYTES = Buffer.from("name,sum\r\nJos\xe9 Mu\xf1oz,5\r\n", "latin1");
const BASE64 = BYTES.toString("base64");
const DATA_URL = `data:text/csv;base64,${BASE64}`;

/** An agent that sends each of the session's files back, and then only talks. */
function mirror() {
  const echo = tool("echo", async function* (_, { files }) {
    for (const { name } of await files.list()) yield toolReturn(await files.read(name), { category: "file", name });
  });
  return serveAgent([{ call: "echo" }, "Here it is.", "Again."], { tools: [echo] });
}

async function expectLink({ bot }, text) {
  const [, name, url] = /^Here it is\.\s+\[(.*)\]\((\S+)\)$/.exec(text);
  expect([name, await bot.download(url)]).toEqual([NAME, BYTES]);
}

test("the AI SDK sends a file part, and gets one", async () => {
  const world = mirror();
  const chat = new Chat({
    id: "test",
    transport: new DefaultChatTransport({ api: `${BASE}/ai-sdk`, fetch: world.fetch }),
  });
  await chat.sendMessage({ files: [{ type: "file", filename: NAME, mediaType: "text/csv", url: DATA_URL }] });
  const [{ mediaType, url }, ...others] = chat.lastMessage.parts.filter(({ type }) => type === "file");
  expect([mediaType, decodeURIComponent(url.split("/").at(-1)), others]).toEqual(["text/csv", NAME, []]);
  expect(await world.bot.download(url)).toEqual(BYTES);

  // Its history now holds both files, and neither is taken again.
  await chat.sendMessage({ text: "Thanks." });
  const { messages } = await world.bot.read();
  expect([chat.status, messages.map(({ files = [] }) => files.length)]).toEqual(["ready", [1, 1, 0, 0]]);
});

test("AG-UI sends a document, and gets a link", async () => {
  const world = mirror();
  const source = { type: "data", value: BASE64, mimeType: "text/csv" };
  const content = [{ type: "document", source, metadata: { filename: NAME } }];
  const initialMessages = [{ id: "m", role: "user", content }];
  const client = new HttpAgent({ url: `${BASE}/ag-ui`, threadId: "test", fetch: world.fetch, initialMessages });
  await client.runAgent();
  await expectLink(
    world,
    client.messages
      .slice(-2)
      .map((message) => message.content)
      .join("\n"),
  );

  client.addMessage({ id: "next", role: "user", content: "Thanks." });
  await client.runAgent();
  expect([client.messages.at(-1).content, world.model.requests.length]).toEqual(["Again.", 3]);
});

test.each(["create", "stream"])("OpenAI's %s sends a file, gets a link, and goes on in its session", async (how) => {
  const world = mirror();
  const { completions } = new OpenAI({ baseURL: BASE, apiKey: "right", fetch: world.fetch }).chat;
  const ask = async (messages) => {
    const asking = completions[how]({ model: "shop", messages });
    return (await (how === "stream" ? asking.finalChatCompletion() : asking)).choices[0].message.content;
  };
  const file = { type: "file", file: { filename: NAME, file_data: DATA_URL } };
  const question = { role: "user", content: [{ type: "text", text: "Send it back." }, file] };
  const content = await ask([question]);
  await expectLink(world, content);

  await ask([question, { role: "assistant", content }, { role: "user", content: "Thanks." }]);
  expect(textIn(world.model.requests[2])).toContain("goes to the person");
});

test("MCP gets a link to a file that came to its session as a message", async () => {
  const echo = tool("echo", async (_, { files }) =>
    toolReturn(await files.read(NAME), { category: "file", name: NAME }),
  );
  const world = serveAgent(["I have it.", { call: "echo" }, "Here it is."], { tools: [echo] });
  await world.call("sessions/s/messages", { id: "m", files: [{ name: NAME, data: BASE64 }] });
  await until(async () => (await world.bot.read("s")).messages.length === 2);
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${BASE}/mcp`), { fetch: world.fetch }));
  onTestFinished(() => client.close());
  const { content } = await client.callTool({ name: "ask", arguments: { text: "Send it back.", session: "s" } });
  await expectLink(world, content[0].text);
});
