import { setTimeout as sleep } from "node:timers/promises";

export default async function upload({ baseUrl, name, text, retries = 3 }) {
  const gzipped = await new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("gzip"))).blob();
  for (let attempt = 1; ; attempt++) {
    const form = new FormData();
    form.set("name", name);
    form.set("file", gzipped, `${name}.gz`);
    const res = await fetch(`${baseUrl}/upload`, { method: "POST", body: form });
    if (res.ok) return { attempt, ...(await res.json()) };
    if (attempt >= retries) throw new Error(`Upload failed: ${res.status} ${res.statusText}`);
    console.warn("attempt %d failed with %d", attempt, res.status);
    await sleep(10 * 2 ** attempt);
  }
}
