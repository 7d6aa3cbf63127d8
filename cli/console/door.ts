import { readConsoleFile, writeConsoleFile } from "../../infra/local/data-folder.ts";
import { codeOf } from "../../shared/base/errors.ts";
import type { Subject } from "./operations.ts";
import { type ConsoleServer, serveConsole } from "./server.ts";

/**
 * Serves at the port and with the key that the data folder's console last had, so that an open tab works on.
 * Whatever has taken that port could read the key from a tab that is reloaded, so a new port gets a new key.
 */
export async function serveConsoleAgain(data: string, subject: () => Subject): Promise<ConsoleServer> {
  const last = await readConsoleFile(data).catch(() => undefined);
  const again =
    last &&
    (await serveConsole(last.port, subject, last.key).catch((error: unknown) => {
      if (codeOf(error) !== "E_PORT") throw error;
    }));
  if (again) return again;
  const server = await serveConsole(0, subject);
  await writeConsoleFile(data, { port: Number(new URL(server.url).port), key: server.key });
  return server;
}
