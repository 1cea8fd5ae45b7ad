/** @param {{ repo: string, since?: string }} params */
export default async function ({ repo, since = "1 month ago" }) {
  const args = ["log", `--since=${since}`, "--no-merges", "--no-renames", "--numstat", "--format=%x1e%aN"];
  const { stdout, stderr, code } = await exec("git", args, { cwd: repo });
  if (code !== 0) throw new Error(stderr.trim());

  const commits = stdout.split("\x1e").slice(1);
  /** @type {Map<string, { commits: number, added: number, removed: number }>} */
  const authors = new Map();
  /** @type {Map<string, number>} */
  const files = new Map();
  for (const commit of commits) {
    const [author, ...changes] = commit.split("\n");
    const totals = authors.get(author) ?? { commits: 0, added: 0, removed: 0 };
    authors.set(author, totals);
    totals.commits++;
    for (const change of changes.filter(Boolean)) {
      // A binary file has "-" for both counts.
      const [added, removed, path] = change.split("\t");
      totals.added += Number(added) || 0;
      totals.removed += Number(removed) || 0;
      files.set(path, (files.get(path) ?? 0) + 1);
    }
  }
  const busiestFiles = Array.from(files, ([path, count]) => ({ path, commits: count }));
  return {
    commits: commits.length,
    authors,
    busiestFiles: busiestFiles.toSorted((a, b) => b.commits - a.commits).slice(0, 10),
  };
}
