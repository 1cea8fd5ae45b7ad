/** @param {{ url: string, payload: object }} params */
export default async function ({ url, payload }) {
  const reply = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(payload),
  });
  const text = await reply.text();
  const isJson = text && reply.headers.get("content-type")?.includes("json");
  return { sent: reply.ok, status: reply.status, response: isJson ? JSON.parse(text) : text };
}
