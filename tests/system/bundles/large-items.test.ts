import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { ACCESS } from "../../../infra/cdk/access.ts";
import { toItem } from "../../../shared/storage/items.ts";

const kindsOf = ({ items }, ...actions) => actions.flatMap((action) => items[action] ?? []);
const WRITTEN = [...new Set(Object.values(ACCESS).flatMap((access) => kindsOf(access, "PutItem")))];

test.each(WRITTEN)("a large %s item needs no object that its writers or readers would be denied", async (kind) => {
  const objects = [];
  const storage = { blobs: { put: async (key) => objects.push(key.split("/")[0]) }, randomId: () => "id" };
  await toItem(
    storage,
    kind,
    { agent: "a", session: "s", epoch: 1 },
    { pk: "p", sk: "s" },
    randomBytes(50_000).toString("hex"),
  );
  for (const [name, access] of Object.entries(ACCESS)) {
    const { PutObject = [], GetObject = [] } = access.blobs;
    if (kindsOf(access, "PutItem").includes(kind)) expect(PutObject, name).toEqual(expect.arrayContaining(objects));
    // `step` queries a cache only to delete it, and opens no entry.
    if (kindsOf(access, "GetItem", "Query").includes(kind) && `${name} ${kind}` !== "step cache")
      expect(GetObject, name).toEqual(expect.arrayContaining(objects));
  }
});
