import { expect, test } from "vitest";
import { waitsAt, waitsOf } from "../../../shared/engine/waits.ts";
import { tool } from "../../support/agents.ts";
import { agentWith, braking, calling, drive, failing, inBurst, message, NOW_MS, wake } from "./drive.ts";

const hi = inBurst(message("Hi."));
const inAlbum = (text, afterMs, more) => message(text, { album: { id: "a", untilMs: NOW_MS + afterMs }, ...more });
const shown = (waits) => waits.map(({ kind, untilMs }) => (untilMs ? `${kind} +${untilMs - NOW_MS}` : kind));

test.each([
  ["an answered turn", [hi, wake], []],
  ["a new turn", [hi], ["model"]],
  ["a paused turn", [hi, [wake, braking({ isHeld: true })]], ["pause"]],
  ["a failed request", [hi, [wake, failing("busy")]], ["retry +1000", "model"]],
  ["an album", [inAlbum("1", 500), inAlbum("2", 900)], ["album +900", "album +500", "model"]],
  ["another sender's album", [hi, inAlbum("1", 500, { sender: { id: "chat:bo" } })], ["model"]],
  ["a round", [hi, [wake, calling("look", "pay", "pay", "build")]], ["call", "approval +604800000", "job"]],
  ["a job that outlives its turn", [hi, [wake, calling("build")], wake], ["job"]],
  ["an unsent reply", [hi, [wake, { sendReply: () => ({ kind: "retry", reason: "Down." }) }]], ["reply +1000"]],
])("the waits of %s", (_state, steps, waits) => {
  expect(shown(waitsOf(drive(steps).state))).toEqual(waits);
});

test.each([
  [0, "prepare +8000"],
  [8000, "album +9000"],
  [9000, "model"],
])("%i ms into a turn, only %s holds it", (afterMs, wait) => {
  const agent = agentWith({ tools: [tool("look", () => "", { prepare() {} })] });
  expect(shown(waitsAt(drive([inAlbum("1", 9000)], agent).state, NOW_MS + afterMs))).toEqual([wait]);
});
