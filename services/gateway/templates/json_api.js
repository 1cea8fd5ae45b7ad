/** @param {{ url: string, query?: Record<string, unknown> }} params */
export default async function ({ url, query = {} }) {
  const address = new URL(url);
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) address.searchParams.append(name, String(item));
  }
  const response = await fetch(address, { headers: { accept: "application/json" } });
  const text = await response.text();
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`The reply (HTTP ${response.status}) is not JSON: ${text.slice(0, 200)}`);
  }
}
