import { abridge } from "../base/text/cut.ts";

// Locations and contacts, in words. Their names may be a third party's, so each is quoted and kept short.

const FIELD_TOKENS_MAX = 60;

export interface Location {
  latitude?: number | string;
  longitude?: number | string;
  name?: string;
  address?: string;
}

export function locationText({ latitude, longitude, name, address }: Location): string {
  const place = `latitude ${Number(latitude)}, longitude ${Number(longitude)}`;
  return `[Location: ${[...fields([name, address]), place].join(", ")}]`;
}

/** `details` are numbers and addresses. */
export function contactText(name: string | undefined, details: (string | undefined)[]): string {
  return `[Contact: ${fields([name, ...details]).join(", ")}]`;
}

function fields(values: (string | undefined)[]): string[] {
  return values.flatMap((value) => (value ? JSON.stringify(abridge(String(value), FIELD_TOKENS_MAX)) : []));
}
