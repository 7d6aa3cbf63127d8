import { setImmediate } from "node:timers/promises";

/** The text of each page. The parser is large, so it is loaded only now. */
export async function* pagesOf(bytes: Uint8Array): AsyncGenerator<string, void> {
  const { getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
  try {
    for (let number = 1; number <= pdf.numPages; number++) {
      const page = await pdf.getPage(number);
      const { items }: { items: { str?: string; hasEOL?: boolean }[] } = await page.getTextContent();
      page.cleanup();
      yield items.map(({ str = "", hasEOL }) => (hasEOL ? `${str}\n` : str)).join("");
      // The parser never waits, and would keep a timeout from firing.
      await setImmediate();
    }
  } finally {
    await pdf.destroy();
  }
}
