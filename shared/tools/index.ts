export { gitDiff } from "./git/git-diff.ts";
