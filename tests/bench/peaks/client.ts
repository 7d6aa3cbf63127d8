import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SECRETS, urlEvent } from "../contestants/wakeloop.ts";
import { ANSWER } from "./outside.ts";

/** What people can do to an entrant. Each action checks that it has worked, since a refused input would weigh little. */
export function clientOf({ functions, drain, world }, { seen, files }) {
  let lastId = 0;

  async function request(status, method, path, body, { query = {}, headers } = {}) {
    const event = urlEvent(method, path, query, typeof body === "object" ? JSON.stringify(body) : body);
    const response = await functions.webhook.invoke({ ...event, headers: { ...event.headers, ...headers } });
    assert.equal(response.statusCode, status, response.body.slice(0, 300));
    return response.body;
  }

  const post = (session, body, status = 202) => request(status, "POST", `/v1/sessions/${session}/messages`, body);

  async function read(session) {
    const all = [];
    for (let query = {}; ; ) {
      const page = JSON.parse(await request(200, "GET", `/v1/sessions/${session}/messages`, undefined, { query }));
      if (page.messages.length === 0) return all;
      all.push(...page.messages);
      query = { after: page.next };
    }
  }

  /** Runs the queues dry, and reads the whole session through the API. */
  async function settle(session) {
    await drain();
    const messages = await read(session);
    assert.equal(messages.find(({ error }) => error)?.error, undefined);
    assert.equal(messages.at(-1).text, ANSWER);
  }

  const update = (body, status = 200) =>
    request(status, "POST", "/webhooks/telegram", body, {
      headers: { "x-telegram-bot-api-secret-token": SECRETS.TELEGRAM_SECRET },
    });

  return {
    seen,
    request,
    post,
    settle,
    update,
    ask: (session, body) => post(session, body).then(() => settle(session)),

    async upload(session, name, bytes) {
      const path = `/v1/sessions/${session}/uploads`;
      const { upload, url } = JSON.parse(await request(201, "POST", path, { size: bytes.length }));
      const headers = {
        "x-amz-security-token": world.env.AWS_SESSION_TOKEN,
        "x-amz-content-sha256": "UNSIGNED-PAYLOAD",
      };
      const response = await fetch(url, { method: "PUT", body: bytes, headers });
      assert.equal(response.status, 200, await response.text());
      return { name, upload };
    },

    /** One Telegram message for each of `contents`, in a burst. Bytes go as a document. */
    async chat(contents) {
      for (const content of contents) {
        const id = ++lastId;
        files.set(String(id), content);
        const fields =
          typeof content === "string" ? { text: content } : { document: { file_id: String(id), file_name: "a.bin" } };
        const from = { id: 1, first_name: "Sender" };
        const date = Math.floor(Date.now() / 1000);
        await update({
          update_id: id,
          message: { message_id: id, date, from, chat: { id: 1, type: "private" }, ...fields },
        });
      }
      await drain();
      assert.deepEqual(seen.texts.splice(0), [ANSWER]);
    },

    async stream(path, body) {
      const headers = { accept: "application/json, text/event-stream" };
      const response = request(200, "POST", path, body, { headers });
      while (!(await Promise.race([response, sleep(50)]))) await drain();
      await drain();
      assert.ok((await response).includes(ANSWER), (await response).slice(-300));
    },
  };
}
