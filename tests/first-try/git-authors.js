import { execFile } from "node:child_process";
import { promisify } from "node:util";

const run = promisify(execFile);

export default async function ({ repo, limit = 100 }) {
  const { stdout } = await run("git", ["log", `-n${limit}`, "--pretty=format:%an%x09%s"], { cwd: repo });
  const commits = stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [author, subject] = line.split("\t");
      return { author, subject };
    });
  const byAuthor = Object.groupBy(commits, (c) => c.author);
  return {
    latest: commits[0].subject,
    authors: Object.fromEntries(Object.entries(byAuthor).map(([name, list]) => [name, list.length])),
  };
}
