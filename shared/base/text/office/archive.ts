import { posix } from "node:path";
import { crc32 } from "node:zlib";
import { SaxesParser } from "saxes";
import { type Entry, fromBufferPromise, type ZipFile } from "yauzl";
import { TOO_LARGE } from "../pdf.ts";
import { UNPACKED_BYTES_MAX } from "./limits.ts";
import { type Element, localName } from "./markup.ts";

/** In one row or slide. The widest row that Excel can write has about a quarter of that. */
const ELEMENTS_MAX = 200_000;

interface Relation {
  /** The last word of its URI, which the strict and the usual form of the standard share. */
  type: string;
  path: string;
}

/** The zip of XML parts that an Office file is. Paths are the same in any case. */
export class Archive {
  bytesMax = UNPACKED_BYTES_MAX;
  #bytes = 0;
  readonly #zip: ZipFile;
  readonly #entries: Map<string, Entry>;

  static async open(bytes: Uint8Array): Promise<Archive> {
    const zip = await fromBufferPromise(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    const entries = new Map<string, Entry>();
    for await (const entry of zip.eachEntry())
      if (!entry.fileName.endsWith("/")) entries.set(entry.fileName.toLowerCase(), entry);
    return new Archive(zip, entries);
  }

  private constructor(zip: ZipFile, entries: Map<string, Entry>) {
    this.#zip = zip;
    this.#entries = entries;
  }

  get paths(): string[] {
    return [...this.#entries.keys()];
  }

  has(path: string): boolean {
    return this.#entries.has(path.toLowerCase());
  }

  /** A part's text, in pieces. The declared size can be relied on, since yauzl fails a part that outgrows it. */
  async *unpack(path: string): AsyncGenerator<string, void> {
    const entry = this.#entries.get(path.toLowerCase());
    if (entry === undefined) throw new Error("A part is missing.");
    this.#bytes += entry.uncompressedSize;
    if (this.#bytes > this.bytesMax) throw new Error(TOO_LARGE);
    const decoder = new TextDecoder("utf-8", { fatal: true });
    let checksum = 0;
    for await (const chunk of await this.#zip.openReadStreamPromise(entry)) {
      checksum = crc32(chunk, checksum);
      yield decoder.decode(chunk, { stream: true });
    }
    if (checksum !== entry.crc32) throw new Error("A part has the wrong checksum.");
  }

  /** A part's outermost elements of these names, each as it ends, so that a sheet is never held whole. */
  async *elements(path: string, ...names: string[]): AsyncGenerator<Element, void> {
    const [open, ended]: [Element[], Element[]] = [[], []];
    const parser = new SaxesParser();
    let held = 0;
    parser.on("opentag", ({ name, attributes }) => {
      held = open.length === 0 ? 0 : held + 1;
      if (held > ELEMENTS_MAX) throw new Error(TOO_LARGE);
      const element = { name: localName(name), attributes, children: [], text: "" };
      open.at(-1)?.children.push(element);
      if (open.length > 0 || names.includes(element.name)) open.push(element);
    });
    for (const event of ["text", "cdata"] as const) {
      parser.on(event, (text) => {
        const element = open.at(-1);
        if (element) element.text += text;
      });
    }
    parser.on("closetag", () => {
      const element = open.pop();
      if (element && open.length === 0) ended.push(element);
    });
    for await (const piece of this.unpack(path)) {
      parser.write(piece);
      yield* ended.splice(0);
    }
    parser.close();
  }

  /** The parts that a part refers to, by the id with which it does. Those of the file itself are under "". */
  async relations(path: string): Promise<Map<string, Relation>> {
    const { dir, base } = posix.parse(path);
    const [list, relations] = [posix.join(dir, "_rels", `${base}.rels`), new Map<string, Relation>()];
    if (!this.has(list)) return relations;
    for await (const { attributes } of this.elements(list, "Relationship")) {
      const { Id = "", Type = "", Target = "" } = attributes;
      relations.set(Id, { type: posix.basename(Type), path: posix.resolve("/", dir, Target).slice(1) });
    }
    return relations;
  }

  async related(path: string, type: string): Promise<string[]> {
    return [...(await this.relations(path)).values()].filter((each) => each.type === type).map((each) => each.path);
  }
}
