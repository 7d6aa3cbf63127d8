import { expect, test } from "vitest";
import { courier as feishu } from "../../../shared/channels/feishu/courier.ts";
import { courier as telegram } from "../../../shared/channels/telegram/courier.ts";
import { serveApi } from "./harness.ts";

async function sendWith(courier, answer) {
  const options = { apiUrl: await serveApi(() => answer), appId: "app" };
  const part = { to: { target: "1", detail: "{}" }, text: "Hi.", isPlain: true, buttons: [], idempotencyKey: "key" };
  return courier.send(part, { options, secrets: { token: "1:a" }, nowMs: 0, signal: new AbortController().signal });
}

test.each(Object.entries({ telegram, feishu }))(
  "%s: a reply is not given up on a proxy's page",
  async (_name, courier) => {
    expect(await sendWith(courier, [200, Buffer.from("<html>Wait</html>")])).toMatchObject({ kind: "retry" });
  },
);

test("a wait without end is one of a day", async () => {
  const answer = [429, { ok: false, parameters: { retry_after: 1e308 } }];
  expect(await sendWith(telegram, answer)).toMatchObject({ kind: "retry", afterMs: 86_400_000 });
});
