/** @param {{ url: string, itemsKey?: string, maxPages?: number }} params */
export default async function ({ url, itemsKey, maxPages = 10 }) {
  // The tool holds only a stand-in. The token is put in its place on the way to the approved host.
  const headers = { authorization: `Bearer ${await secrets.handle("API_TOKEN")}`, accept: "application/json" };
  const items = [];
  /** @type {string | null} */
  let next = url;
  let pages = 0;
  for (; next && pages < maxPages; pages++) {
    /** @type {Response} */
    const response = await fetch(next, { headers });
    if (!response.ok) throw new Error(`HTTP ${response.status} from ${next}`);
    const page = await response.json();
    const list = itemsKey ? page[itemsKey] : page;
    if (!Array.isArray(list))
      throw new Error(`Set itemsKey to the field with the list: ${Object.keys(page).join(", ")}`);
    items.push(...list);
    const link = response.headers.get("link")?.match(/<([^>]*)>[^,]*rel="?next\b/);
    next = link ? new URL(link[1], response.url).href : null;
  }
  return { items, pages, next };
}
