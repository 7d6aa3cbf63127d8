import { readFileSync } from "node:fs";

/** Of all the process's threads. Unlike the clock, it does not count the waits on a busy machine. */
export function cpuMsSince(before) {
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

/** The most resident memory so far. On Linux, `maxRSS` would begin at the size of the parent. */
export function peakMb() {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS / 1024;
  return /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] / 1024;
}
