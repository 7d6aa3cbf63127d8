import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import { sendJson } from "../../../infra/local/loopback.ts";
import { connect } from "../../../shared/aws/connect.ts";
import { SqsQueue, sqsClient } from "../../../shared/aws/queue.ts";
import { textMessage } from "../../../shared/engine/text-message.ts";
import { markActive } from "../../../shared/storage/activity.ts";
import { toItem } from "../../../shared/storage/items.ts";
import { blobPrefix, cacheKey, claimKey, liveKey, registerKey } from "../../../shared/storage/keys.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { heldEntries, pause, resume } from "../../../shared/storage/pause.ts";
import { sendInput } from "../../../shared/storage/queue/send.ts";
import { GROUP } from "../../shared/channels/telegram/fake.ts";
import { collect } from "../../support/agents.ts";
import { PNG, pdfWith } from "../../support/files.ts";
import { docxWith, pptxOf, shape, xlsxOf } from "../../support/office.js";
import { TOKEN } from "../../support/processes.ts";
import { textOf } from "../../support/strict-model.ts";
import { calling, NOTE } from "./deploy.ts";

// What the busy agent is put through. Each takes the deployed agent, with `chat`, the fake Telegram, and `tell`.

export const TOOL_KEY = "the-tool-key";
const noise = () => randomBytes(90_000).toString("base64");
const BUSY = "Be busy.";
const HANG = "Never answer.";

/** The model, which asks for half an hour's patience, or never answers, when it is told to. */
export function respond(request, obey) {
  if (String(request.messages.at(-1).content).endsWith(HANG)) return new Promise(() => {});
  if (request.messages.at(-1).content !== BUSY) return obey(request);
  return (response) => sendJson(response.setHeader("retry-after", "1800"), 429, { error: { message: "Slow down." } });
}

const shown = ({ until, chat }, pattern) => until(() => chat.visible.some(({ text }) => pattern.test(text)));
const scheduleOf = ({ until, schedules }, isIt) => until(() => [...schedules.values()].find(isIt));

async function useAllOfContext(agent, place) {
  // The second call carries the large state that the first has left.
  for (const _round of [1, 2]) {
    const session = `busy-${place}`;
    const id = await agent.post(session, calling(`busy_${place}`));
    await agent.answer(session, id);
    await agent.said(session, new RegExp(`^oolong,1 60000 true 1,0 ${TOOL_KEY.length}$`));
    await agent.until(async () => (await agent.read(session)).messages.at(-1).text.includes(`Soon, from ${place}.`));
  }
}

async function resumeAndReopen({ ask }, place) {
  expect(await ask(`resume-${place}`, calling(`resume_${place}`))).toContain("Resumed with 60000.");
  const [id] = /call_[0-9a-f]{24}/.exec(await ask(`dump-${place}`, calling(`dump_${place}`)));
  expect(await ask(`dump-${place}`, calling("read_result", { id, search: "needle" }))).toContain("The needle.");
}

/** They run in this order. */
export const SCENARIOS = {
  async "tools use all of their context"(agent) {
    // One after the other, since both write one person's store.
    for (const place of ["cloud", "laptop"]) await useAllOfContext(agent, place);
  },

  async "calls go on from a cursor, and large outputs are reopened"(agent) {
    await Promise.all(["cloud", "laptop"].map((place) => resumeAndReopen(agent, place)));
  },

  async "a long message is read, and cold functions load large checkpoints and records"({ ask, functions }) {
    expect(await ask("busy-cloud", noise())).toContain(NOTE);
    await Promise.all([functions.step.recycle(), functions.webhook.recycle()]);
    expect(await ask("busy-cloud", "Again.")).toBe("Heard: Again.");
    expect(await ask("resume-cloud", "Again.")).toBe("Heard: Again.");
  },

  async "calls with large claims show progress and are stopped"(agent) {
    const { tell, chat, until, post, read, ask } = agent;
    await Promise.all([tell({ user: "ana", text: calling("hold_cloud") }), post("hold", calling("hold_laptop"))]);
    await until(() => chat.previews.some((text) => text.includes("Holding")));
    await until(async () => (await read("hold")).progress?.includes("Holding"));
    await tell({ user: "ana", text: "/stop" });
    expect(await ask("hold", "/stop")).toMatch(/stopped/i);
    await shown(agent, /stopped/i);
  },

  async "images and files reach the model"(agent) {
    const { ask, tell, model } = agent;
    const image = PNG.toString("base64");
    expect(await ask("image", { text: "What is it?", images: [image] })).toContain(image);
    await tell({ user: "ana", text: "And this?", files: [{ name: "a.png", bytes: PNG, kind: "image" }] });
    await shown(agent, /And this\?.*image_url/s);
    await tell({ user: "ana", text: "Read.", files: [{ name: "a.pdf", bytes: pdfWith("On tea"), kind: "document" }] });
    await agent.until(() => model.requests.some((request) => textOf(request).includes("On tea")));
    const files = Object.entries({
      "a.docx": docxWith("On oolong"),
      "a.xlsx": xlsxOf({ Tea: '<row><c s="1"><v>46082</v></c></row>' }, { formats: [14] }),
      "a.pptx": pptxOf({ shapes: shape("On sencha") }),
      "a.txt": Buffer.from("On matcha, with no mark", "utf16le"),
    }).map(([name, bytes]) => ({ name, bytes, kind: "document" }));
    for (const file of files) await tell({ user: "ana", text: "Read.", files: [file] });
    for (const text of ["On oolong", "2026-03-01", "On sencha", "On matcha"])
      await agent.until(() => model.requests.some((request) => textOf(request).includes(text)));
  },

  async "tools read an upload and an image, and give a file that a link downloads"({ url, ask, read }) {
    const [headers, body] = [{ authorization: `Bearer ${TOKEN}` }, "a,b\n1,2\n"];
    for (const place of ["cloud", "laptop"]) {
      const session = `files-${place}`;
      const asking = { method: "POST", headers, body: JSON.stringify({ size: body.length }) };
      const { upload, url: address } = await (await fetch(`${url}/v1/sessions/${session}/uploads`, asking)).json();
      expect((await fetch(address, { method: "PUT", body })).status).toBe(200);
      await ask(session, { text: "Take these.", files: [{ name: "a.csv", upload }], images: [PNG.toString("base64")] });
      await ask(session, calling(`sizes_${place}`));
      const [{ url: link }] = (await read(session)).messages.at(-1).files;
      const sizes = (await (await fetch(url + new URL(link).pathname)).text()).match(/\d+/g).map(Number);
      expect(sizes.sort((a, b) => a - b)).toEqual([body.length, PNG.length]);
    }
  },

  async "each function that meets a change in people notes it"(agent) {
    const { table } = connect({ env: agent.adminEnv });
    const key = registerKey("test");
    for (const act of [
      () => agent.fire(agent.standing.sweep),
      () => agent.tell({ user: "bo", text: "Listed by another spelling." }),
      // A listed person's call always reads it. Another's may go by what the process read a moment ago.
      () => agent.tell({ user: "ana", text: calling("busy_laptop") }),
    ]) {
      await table.delete(key);
      await act();
      await agent.until(() => table.get(key));
    }
    await shown(agent, /Soon, from laptop/);
  },

  async "a stranger is told their id"(agent) {
    await agent.tell({ user: "stranger", text: "Hello." });
    await shown(agent, /telegram:33/);
  },

  async "a group with a new id keeps its session"(agent) {
    const { tell, model } = agent;
    const inGroup = { user: "ana", place: "group", isAddressed: true };
    const chat = { id: GROUP - 1, type: "supergroup" };
    await tell({ ...inGroup, text: "Before the move." });
    await shown(agent, /Before the move/);
    await tell({ ...inGroup, text: "", fields: { chat, migrate_from_chat_id: GROUP } });
    await tell({ ...inGroup, text: "After the move.", fields: { chat } });
    await shown(agent, /After the move/);
    expect(model.requests.map(textOf).find((text) => text.includes("After the move"))).toContain("Before the move");
  },

  async "there, a stop ends a request that is under way, and a stranger's does not"(agent) {
    const { tell, model, chat, iam, until } = agent;
    const inGroup = { place: "group", isAddressed: true, fields: { chat: { id: GROUP - 1, type: "supergroup" } } };
    const stops = () => chat.visible.filter(({ text }) => text === "Stopped.").length;
    const before = stops();
    await tell({ ...inGroup, user: "ana", text: HANG });
    await until(() => model.requests.some((request) => textOf(request).includes(HANG)));
    await tell({ ...inGroup, user: "stranger", text: "/stop" });
    await until(() => !iam.unused().some((grant) => /^step dynamodb:DeleteItem .* stop#/.test(grant)));
    await tell({ ...inGroup, user: "ana", text: "/stop" });
    await until(() => stops() > before);
  },

  async "an approval gets an expiry, and a long wait a timer"(agent) {
    const { post, ask, fire, iam } = agent;
    await post("approval", calling("risky"));
    await scheduleOf(agent, ({ name }) => name.startsWith("expiry-"));
    expect(await ask("approval", "/approve")).toBe("Risked.");

    await post("timer", BUSY);
    const { input } = await scheduleOf(agent, ({ name }) => name.startsWith("timer-"));
    const creations = () => iam.calls.filter(({ resource }) => /\/timer-/.test(resource)).length;
    const before = creations();
    await fire(input);
    // It has come early, so its wake sets it again.
    await agent.until(() => creations() > before);
  },

  async "reminders fire, and a schedule that has lost its reminder deletes itself"(agent) {
    const { ask, fire, said, schedules } = agent;
    await ask("reminder", calling("create_reminder", { text: "Stretch.", in: "2h" }));
    const { name, input } = await scheduleOf(agent, ({ name }) => name.startsWith("reminder-"));
    await fire(input);
    await said("reminder", /^Heard: .*Stretch\.$/s);
    expect(schedules.has(name)).toBe(true);
    await fire(input.replace(/"createdAtMs":\d+/, '"createdAtMs":0'));
    expect(schedules.has(name)).toBe(false);

    await ask("reminder", calling("create_reminder", { text: "Drink.", every: "1d" }));
    await fire((await scheduleOf(agent, ({ name }) => name.startsWith("reminder-"))).input);
    await said("reminder", /^Heard: .*Drink\.$/s);
  },

  async "heartbeats fire by schedule and by hand"(agent) {
    await agent.fire(agent.standing["heartbeat-long"]);
    await shown(agent, /The long prompt ends/);
    await fetch(`${agent.url}/v1/heartbeats/short`, { method: "POST", headers: { authorization: `Bearer ${TOKEN}` } });
    await agent.said("ops", /The short prompt/);
  },

  async "dead letters of both queues come back"({ adminEnv, fire, standing, said, until, functions }) {
    const deadOf = (queue) => new SqsQueue(sqsClient(adminEnv), adminEnv[`WAKELOOP_${queue}_DEAD_URL`]);
    const origin = { sender: { id: "http:" }, replyTo: null, hops: 0 };
    await deadOf("INBOX").send("not JSON", { groupId: "unreadable", deduplicationId: "unreadable" });
    await sendInput(
      { ...connect({ env: adminEnv }), inbox: deadOf("INBOX") },
      { agent: "test", session: "http:dead" },
      { ...textMessage("lost", "Lost and found.", Date.now()), ...origin },
    );
    await deadOf("WORK").send(standing.sweep, {});
    await fire('{"format":99}');
    await fire(standing.sweep);
    await said("dead", /Lost and found/);
    for (const text of ["1 dead letter went back to the work queue", "1 dead letter of the work queue cannot be read"])
      await until(() => functions.heartbeat.output.includes(text));
  },

  async "a session past its retention is deleted"({ adminEnv, fire, standing, until, read }) {
    const ports = connect({ env: adminEnv });
    const old = { ...ports, clock: { now: () => Date.now() - 40 * 86_400_000 } };
    const logs = new Logs(old, "test");
    const message = { ...textMessage("old", noise(), 0), sender: { id: "http:" }, replyTo: null, hops: 0 };
    const { ref } = await logs.commit(await logs.load("http:old"), [{ kind: "commanded", message }]);
    for (const key of [claimKey, cacheKey, liveKey].map((keyOf) => keyOf(ref, "one")))
      await ports.table.put(await toItem(ports, "live", ref, key, {}), "always");
    await markActive(ports, { ...ref, session: "http:gone" }, 1);
    await fire(standing.sweep);
    await until(async () => (await collect(ports.blobs.list(blobPrefix("log", ref)))).length === 0);
    expect((await read("old")).messages).toEqual([]);
  },

  async "a session of yesterday goes on"({ adminEnv, post, answer }) {
    const logs = new Logs({ ...connect({ env: adminEnv }), clock: { now: () => Date.now() - 86_400_000 } }, "test");
    const message = { ...textMessage("old", "/status", 0), sender: { id: "http:" }, replyTo: null, hops: 0 };
    await logs.commit(await logs.load("http:yesterday"), [{ kind: "commanded", message }]);
    expect(await answer("yesterday", await post("yesterday", "Again."))).toBe("Heard: Again.");
  },

  async "a pause holds a session until it ends"({ adminEnv, post, answer, until }) {
    const ports = connect({ env: adminEnv });
    await pause(ports, "test");
    const id = await post("paused", "Wait.");
    await until(async () => {
      for await (const _held of heldEntries(ports, "test")) return true;
    });
    await resume(ports, "test");
    expect(await answer("paused", id)).toBe("Heard: Wait.");
  },
};
