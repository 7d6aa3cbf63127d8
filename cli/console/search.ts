import * as z from "zod/mini";
import { type Found, type Progress, STAGE_BOUNDS, searchSessions } from "../../shared/inspect/search.ts";
import { badRequest } from "../../shared/runtime/http/refusal.ts";
import { operation } from "./operation.ts";

/** How long one request reads before it reports, and how much it may report. */
const SLICE = { ms: 400, sessions: 500 };
const SEARCHES_MAX = 16;

/** Each reads only while a page asks it for more. */
const underWay = new Map<string, AsyncGenerator<Progress>>();

const optional = z.optional(z.string());
const filters = {
  text: optional,
  channel: optional,
  person: optional,
  status: optional,
  since: optional,
  until: optional,
};

export const searchOperations = {
  /** Begins a search or, with the `id` that it gave, goes on until it has `wanted` more sessions. */
  search: operation(
    { ...filters, id: optional, wanted: z.int().check(z.gte(1), z.lte(1000)) },
    async ({ ports, agent, stage }, { id: given, wanted, ...search }) => {
      const id = given ?? ports.randomId();
      const recordsMax = stage === undefined ? undefined : STAGE_BOUNDS.records;
      const steps = given === undefined ? searchSessions(ports, agent, search, recordsMax) : underWay.get(id);
      if (steps === undefined) throw badRequest("That search is over. Search again.");
      underWay.delete(id);

      const [found, partlyRead, untilMs] = [[] as Found[], [] as string[], Date.now() + SLICE.ms];
      let last: Progress = { read: 0, unread: 0, isMore: false };
      for (let sessions = 0; sessions < SLICE.sessions; sessions++) {
        const { done, value } = await steps.next();
        if (done) break;
        last = value;
        if (value.found) found.push(value.found);
        if (value.partlyRead) partlyRead.push(value.partlyRead);
        if (found.length >= wanted || Date.now() > untilMs) break;
      }
      if (last.unread > 0) underWay.set(id, steps);
      for (const old of [...underWay.keys()].slice(0, -SEARCHES_MAX)) underWay.delete(old);
      const { read, unread, isMore, day } = last;
      return {
        id,
        found,
        partlyRead,
        read,
        unread,
        isMore,
        day,
        sessionsMax: stage === undefined ? undefined : STAGE_BOUNDS.sessions,
      };
    },
  ),
};
