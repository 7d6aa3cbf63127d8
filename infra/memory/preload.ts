import { lazy } from "../../shared/base/async.ts";
import { loadToolSearch } from "../../shared/runtime/calls/find-tools.ts";
import { loadHooks } from "../../shared/runtime/hooks/load.ts";
import { loadTriggers } from "../../shared/runtime/schedules/fire.ts";
import { loadWaits } from "../../shared/runtime/waits/load.ts";

/** All that a step or a call loads on first use. Loading takes real time, which a clock that skips would count as a hang. */
export const preload = lazy(() =>
  Promise.all([
    loadHooks(),
    loadWaits(),
    loadTriggers(),
    loadToolSearch(),
    import("../../shared/base/text/body-decoder.ts"),
    import("../../shared/channels/markdown/links.ts"),
    import("../../shared/runtime/calls/script.ts"),
    import("../../shared/runtime/step/enclosures.ts"),
    import("../../shared/runtime/step/send-files.ts"),
    import("../../shared/runtime/step/tracing/trace-call.ts"),
    import("../../shared/runtime/step/voice.ts"),
    import("../../shared/runtime/telemetry/spans.ts"),
    import("../../shared/storage/queue/seal.ts"),
    import("encoding-sniffer"),
    import("mime"),
  ]),
);
