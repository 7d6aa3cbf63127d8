import { identityOf, type People } from "../agent/people.ts";

/** A project's tools may come with their own copy of this module. */
const ACCOUNTS = Symbol.for("wakeloop.accounts");

/** To be spread into a tool's context, for `accountsKeyOf`. */
export function withAccounts(people: People, senderId: string): object {
  return { [ACCOUNTS]: JSON.stringify(identityOf(people, senderId).ids.toSorted()) };
}

/** Stands for the person whose turn it is. Unlike their name, it cannot pass to someone else. */
export function accountsKeyOf(ctx: object): string {
  return (ctx as { [ACCOUNTS]: string })[ACCOUNTS];
}
