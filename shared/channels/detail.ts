/** What a receiver left for its own courier, as JSON. */
export function detailIn<Detail>({ detail = "{}" }: { detail?: string }): Detail {
  return JSON.parse(detail) as Detail;
}
