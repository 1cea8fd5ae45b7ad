const b64url = (data: string | ArrayBuffer): string =>
  btoa(typeof data === "string" ? data : String.fromCharCode(...new Uint8Array(data)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replace(/=+$/, "");

export default async function <T extends Record<string, unknown>>({ claims, key }: { claims: T; key: string }) {
  const encoder = new TextEncoder();
  const hmac = await crypto.subtle.importKey("raw", encoder.encode(key), { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
  ]);
  const body = [{ alg: "HS256", typ: "JWT" }, structuredClone(claims)]
    .map((part) => b64url(JSON.stringify(part)))
    .join(".");
  return { token: `${body}.${b64url(await crypto.subtle.sign("HMAC", hmac, encoder.encode(body)))}` };
}
