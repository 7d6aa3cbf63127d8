// Stands in for Lambda's runtime, for every contestant. It loads nothing that Node has not loaded already.
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
import { pathToFileURL } from "node:url";

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [{ host }] = args.flat();
  if (host === "127.0.0.1") return connect.apply(this, args);
  // A framework would swallow an error from its telemetry.
  console.error(`It tried to reach ${host}.`);
  process.exit(1);
};

const [file, name] = process.env._HANDLER.split(".");
const handler = (await import(pathToFileURL(`${process.env.LAMBDA_TASK_ROOT}/${file}.mjs`).href))[name];

const ANSWERS = {
  invoke: ({ event, deadlineMs }) => handler(event, { getRemainingTimeInMillis: () => deadlineMs - Date.now() }),

  /** On Linux, `maxRSS` starts from that of the parent. */
  peakKb: () =>
    process.platform === "linux"
      ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1])
      : process.resourceUsage().maxRSS,

  /** A debugger that attaches is told of every script so far, the lazily imported ones too. */
  async scripts() {
    const [session, urls] = [new (await import("node:inspector")).Session(), new Set()];
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => urls.add(params.url));
    session.post("Debugger.enable");
    session.disconnect();
    return [...urls].filter((url) => url.startsWith("file:") && url !== import.meta.url);
  },
};

function reply(fields) {
  const { user, system } = process.cpuUsage();
  process.send({ ...fields, cpuMs: (user + system) / 1000 });
}

process.on("disconnect", () => process.exit());
process.on("message", async (message) => {
  try {
    reply({ result: await ANSWERS[message.ask](message) });
  } catch (error) {
    reply({ error: error?.stack ?? String(error) });
  }
});
reply({});
