// Only ever imported lazily, so a bundler gives this file a chunk of its own, which a thread can load.

export { getDocumentProxy } from "unpdf";

export const url: string = import.meta.url;
