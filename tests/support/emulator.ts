import { createEmulator } from "emulate";
import { onTestFinished } from "vitest";

/** One of `emulate`'s services on loopback, and a client that acts with one of the seed's tokens. */
export async function emulated(service, seed) {
  const emulator = await createEmulator({ service, seed, port: 0, hostname: "127.0.0.1" });
  onTestFinished(() => emulator.close());
  const url = `http://127.0.0.1:${new URL(emulator.url).port}`;
  const call = async (token, path, body) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return (await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })).json();
  };
  return { url, call };
}
