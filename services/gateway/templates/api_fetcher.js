/** @param {{ url: string, method?: string, headers?: Record<string, string>, body?: unknown }} params */
export default async function ({ url, method = "GET", headers, body }) {
  const isJson = body !== undefined && typeof body !== "string";
  const request = new Request(url, { method, headers, body: isJson ? JSON.stringify(body) : body || undefined });
  if (isJson && !new Headers(headers).has("content-type")) request.headers.set("content-type", "application/json");
  const response = await fetch(request);
  const text = await response.text();
  return text && response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
}
