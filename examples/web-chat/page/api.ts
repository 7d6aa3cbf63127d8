/** A message as the agent's history gives it. */
export interface Stored {
  id: string;
  role: "user" | "assistant";
  text: string;
  files?: { name: string; type: string; url: string }[];
  replaces?: string;
}

/** A token lasts only minutes, so each request takes a fresh one. In your app, ask your sign-in library here. */
async function signIn(): Promise<{ agentUrl: string; token: string }> {
  return (await fetch("/sign-in")).json();
}

/** `fetch` for a path of the agent's, as the signed-in user. */
export const agentFetch: typeof fetch = async (path, init) => {
  const { agentUrl, token } = await signIn();
  const headers = new Headers(init?.headers);
  headers.set("authorization", `Bearer ${token}`);
  const response = await fetch(agentUrl + path, { ...init, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw new Error(body?.error?.message ?? `The agent answered with status ${response.status}.`);
};

async function allPages<Item>(path: string, field: string): Promise<Item[]> {
  const items: Item[] = [];
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page = await (await agentFetch(after ? `${path}?${new URLSearchParams({ after })}` : path)).json();
    items.push(...page[field]);
    after = page.next as string | undefined;
  }
  return items;
}

const messagesPath = (chatId: string) => `/v1/sessions/${encodeURIComponent(chatId)}/messages`;

export const listChats = () => allPages<{ id: string }>("/v1/sessions", "sessions");

export const readHistory = (chatId: string) => allPages<Stored>(messagesPath(chatId), "messages");

/** The SDK's own `stop()` only disconnects, and the turn would go on. */
export const stopTurn = (chatId: string) =>
  agentFetch(messagesPath(chatId), { method: "POST", body: JSON.stringify({ text: "/stop" }) });
