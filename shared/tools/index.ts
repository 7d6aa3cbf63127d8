export { gitDiff } from "./git/git-diff.ts";

export { reminders } from "./reminders.ts";
