interface Args {
  baseUrl: string;
  state?: "open" | "closed";
}

interface Issue {
  number: number;
  title: string;
}

export default async function listIssues({
  baseUrl,
  state = "open",
}: Args): Promise<{ count: number; titles: string[] }> {
  const issues: Issue[] = [];
  let url: URL | null = new URL("/issues", baseUrl);
  url.searchParams.set("state", state);
  while (url) {
    const res: Response = await fetch(url, {
      headers: { Authorization: `Bearer ${process.env.API_TOKEN}`, Accept: "application/json" },
      signal: AbortSignal.timeout(10_000),
    });
    if (!res.ok) throw new Error(`HTTP ${res.status}: ${await res.text()}`);
    issues.push(...((await res.json()) as Issue[]));
    const next = res.headers.get("link")?.match(/<([^>]+)>;\s*rel="next"/);
    url = next ? new URL(next[1], baseUrl) : null;
  }
  return { count: issues.length, titles: issues.map((i) => `#${i.number} ${i.title}`) };
}
