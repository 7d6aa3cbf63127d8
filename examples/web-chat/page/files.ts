import type { FileUIPart, UIMessage } from "ai";

/** In base64, this fills most of a request's 4 MB. A larger file takes the agent's route for uploads. */
const BYTES_MAX = 2.5 * 1024 * 1024;

export async function toPart(file: File): Promise<FileUIPart> {
  if (file.size > BYTES_MAX) throw new Error(`${file.name} is over 2.5 MB. Choose a smaller file.`);
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
  return { type: "file", filename: file.name, mediaType: file.type || "application/octet-stream", url };
}

/** The agent has the earlier files already, and together they would soon outgrow a request. */
export function withoutEarlierFiles(messages: UIMessage[]): UIMessage[] {
  return messages.map((message) =>
    message === messages.at(-1) ? message : { ...message, parts: message.parts.filter(({ type }) => type !== "file") },
  );
}

/** A streamed part has no name, but the agent's link ends in it. */
export function nameOf({ filename, url }: FileUIPart): string {
  return filename ?? decodeURIComponent(url.slice(url.lastIndexOf("/") + 1));
}
