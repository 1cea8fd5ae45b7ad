// MCP revisions, and HTTP requests that no client library has tidied.
import { once } from "node:events";
import { request } from "node:http";

/** Each revision, with the client options that select it. */
export const REVISIONS = {
  "2026-07-28": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
  "2025-11-25": { versionNegotiation: { mode: "legacy" } },
};

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A request to `app` with exactly these headers: `fetch` adds Accept and will not set Host. */
export async function send(app, method, path, { headers = {}, body } = {}) {
  const type = body === undefined ? {} : { "content-type": "application/json" };
  const outgoing = request(app.url + path, { method, headers: { ...type, ...headers }, agent: false });
  outgoing.end(typeof body === "object" ? JSON.stringify(body) : body);
  const [response] = await once(outgoing, "response");
  const text = Buffer.concat(await response.toArray()).toString();
  const isJson = text && response.headers["content-type"]?.startsWith("application/json");
  return { status: response.statusCode, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
}
