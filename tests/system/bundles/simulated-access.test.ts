import { expect, test } from "vitest";
import { ACCESS, WORKER_ACCESS } from "../../../infra/cdk/access.ts";
import { simulate } from "../../simulation/bundled.ts";

// The bundles are run without faults. The simulation reaches the calls that follow a crash, a duplicate or a lost race.

const SEEDS = 40;

/** By the name that the simulation gives a process. */
const ROLES = { inbox: ACCESS.step, work: ACCESS.tool, laptop: WORKER_ACCESS, heartbeat: ACCESS.heartbeat };

/** Rights that the stack gives beside `ACCESS`, and calls that do not go to AWS. */
const ELSEWHERE =
  /^(inbox (hide inbox|invoke tool)|work hide work|laptop (hide laptop|reveal tool)|(inbox|laptop) send laptop|heartbeat \w+ dead|\w+ outside .*)$/;

function isGranted({ items, blobs, schedules, sendsTo, secrets }, verb, kind) {
  if (kind === "schedule") return schedules.includes({ create: "CreateSchedule", delete: "DeleteSchedule" }[verb]);
  const kinds = {
    get: items.GetItem,
    peek: items.BatchGetItem,
    mark: items.UpdateItem,
    put: items.PutItem,
    add: items.UpdateItem,
    delete: items.DeleteItem,
    query: items.Query,
    download: blobs.GetObject,
    upload: blobs.PutObject,
    list: blobs.GetObject && [kind],
    erase: blobs.DeleteObject && [kind],
    send: sendsTo,
    reveal: secrets,
  };
  return kinds[verb]?.includes(kind) ?? false;
}

test("no function needs another right to recover from a fault", async () => {
  const calls = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    for (const line of (await simulate(seed)).trace) {
      const [, role, action] = /^\S+ ([a-z]+)\d+ (.*?)( <- .*)?$/.exec(line) ?? [];
      if (role in ROLES) calls.add(`${role} ${action}`);
    }
  }
  expect([...calls]).toEqual(expect.arrayContaining(["inbox get claim", "work put claim", "heartbeat put runs"]));
  const isDenied = (call) => {
    const [role, verb, kind] = call.split(" ");
    return !ELSEWHERE.test(call) && !isGranted(ROLES[role], verb, kind);
  };
  expect([...calls].filter(isDenied)).toEqual([]);
});
