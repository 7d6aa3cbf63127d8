import { readFile } from "node:fs/promises";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { messageOf } from "../../base/errors.ts";
import { MB } from "./limits.ts";

const PAGE_BYTES = 65_536;
/** What the WebAssembly module is built to start with. */
const INITIAL_BYTES = 16 * MB;
/** Emscripten asks for up to a fifth more than it needs. */
const OVERGROWTH = 1.2;
const STACK_BYTES = MB;

// Node's types leave WebAssembly out.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer; grow(pages: number): number };
};

/** Only JSON and bytes cross, so the code never holds an object of the host's. */
export type Host = (operation: string, input: unknown[], bytes: Uint8Array | undefined) => unknown;

/** QuickJS with guest.js in it. Nothing is freed at the end, since all of it goes with the thread. */
export interface Machine {
  start(code: string): void;
  /** Ends the promise that the code holds under `id`. */
  settle(id: number, result: { value: unknown } | { error: string }): void;
  /** Runs until all of the code waits. */
  drain(): void;
  finish(): void;
}

export async function newMachine(host: Host, memoryBytes: number, onFull: () => never): Promise<Machine> {
  const variant = (await import("@jitl/quickjs-singlefile-mjs-release-sync")).default as unknown as QuickJSSyncVariant;
  const wasmMemory = boundedMemory(memoryBytes, onFull);
  const vm = (await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }))).newContext();
  vm.runtime.setMaxStackSize(STACK_BYTES);

  const toGuest = (result: { value: unknown } | { error: string }): QuickJSHandle =>
    "value" in result && result.value instanceof Uint8Array
      ? vm.newArrayBuffer(new Uint8Array(result.value).buffer)
      : vm.newString(JSON.stringify(result));
  const bridge = vm.newFunction("host", (request, buffer) => {
    try {
      const [operation, ...input] = JSON.parse(vm.getString(request));
      const bytes = buffer && vm.getArrayBuffer(buffer).consume(({ value }) => value.slice());
      return toGuest({ value: host(operation, input, bytes) });
    } catch (error) {
      return toGuest({ error: messageOf(error) });
    }
  });
  const source = await readFile(new URL("./guest.js", import.meta.url), "utf8");
  const guest = vm.evalCode(source, "guest", { type: "module" }).unwrap();
  const call = (name: string, ...input: QuickJSHandle[]): void => {
    vm.callMethod(guest, name, input).unwrap().dispose();
    for (const handle of input) handle.dispose();
  };
  call("install", bridge);

  return {
    start(code) {
      // On the code's own first line, so that errors give its line numbers.
      const compiled = vm.evalCode(`(async () => {${code}\n})`, "code", { type: "global" });
      if (compiled.error) call("fail", compiled.error);
      else call("start", compiled.value);
    },
    settle: (id, result) => call("settle", vm.newNumber(id), toGuest(result)),
    drain: () => void vm.runtime.executePendingJobs().unwrap(),
    finish: () => call("finish"),
  };
}

/** QuickJS's own limit misses most of what this build allocates, and the code could catch its error. */
function boundedMemory(bytesMax: number, onFull: () => never): InstanceType<typeof WebAssembly.Memory> {
  const maximum = Math.ceil((Math.max(bytesMax, INITIAL_BYTES) * OVERGROWTH) / PAGE_BYTES);
  const memory = new WebAssembly.Memory({ initial: INITIAL_BYTES / PAGE_BYTES, maximum });
  const grow = memory.grow.bind(memory);
  memory.grow = (pages) => (memory.buffer.byteLength / PAGE_BYTES + pages > maximum ? onFull() : grow(pages));
  return memory;
}
