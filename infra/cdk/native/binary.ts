import { closeSync, openSync, readFileSync, readSync } from "node:fs";

/** Of Amazon Linux 2023, on which Lambda runs Node 24. */
const GLIBC_MINOR_MAX = 34;
const NODE_24_ADDON = /napi_(register_module_v1|module_register)|node_register_module_v137/;
const [ELF, AARCH64] = ["\x7fELF", 183];

export const LIBRARY = /\.(node|dylib|dll|exe|so(\.\d+)*)$/;

/** Whether Lambda can load or run the file. */
export function suitsLambda(file: string): boolean {
  const header = Buffer.alloc(20);
  const descriptor = openSync(file, "r");
  readSync(descriptor, header);
  closeSync(descriptor);
  if (header.toString("latin1", 0, 4) !== ELF || header.readUInt16LE(18) !== AARCH64) return false;
  const content = readFileSync(file, "latin1");
  // The C libraries of Alpine and of Android.
  if (/\0(libc\.musl-aarch64\.so\.1|libc\.so)\0/.test(content) && !content.includes("\0libc.so.6\0")) return false;
  for (const [, minor] of content.matchAll(/\0GLIBC_2\.(\d+)(?=\0)/g))
    if (Number(minor) > GLIBC_MINOR_MAX) return false;
  return !file.endsWith(".node") || NODE_24_ADDON.test(content);
}
