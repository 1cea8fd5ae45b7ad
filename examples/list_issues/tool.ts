interface Issue {
  number: number;
  title: string;
  labels: { name: string }[];
  pull_request?: object;
}

async function* allIssues(repo: string): AsyncGenerator<Issue> {
  // The tool holds only a stand-in. The token is put in its place on the way to the approved host.
  const headers = { authorization: `Bearer ${await secrets.handle("ISSUES_TOKEN")}` };
  let url: string | undefined = `https://api.example.com/repos/${repo}/issues?state=open&per_page=100`;
  while (url) {
    const response: Response = await fetch(url, { headers });
    if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
    yield* (await response.json()) as Issue[];
    const next = response.headers.get("link")?.match(/<([^>]*)>;\s*rel="next"/)?.[1];
    url = next && new URL(next, response.url).href;
  }
}

export default async function ({ repo }: { repo: string }) {
  const issues = [];
  const labels = new Map<string, number>();
  for await (const issue of allIssues(repo)) {
    if (issue.pull_request) continue;
    issues.push({ number: issue.number, title: issue.title });
    for (const { name } of issue.labels) labels.set(name, (labels.get(name) ?? 0) + 1);
  }
  return { issues, labels };
}
