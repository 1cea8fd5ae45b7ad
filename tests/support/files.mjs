// Real files and git repositories for tools to work on.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { outputOf } from "./system.mjs";

/** Writes `files` (path to content) under `folder`, and gives the folder. */
export async function fill(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
  return folder;
}

/** Makes `folder` a repository with `commits`, oldest first, each `{author, subject, files}`. One is made a day. */
export async function makeRepository(folder, commits) {
  const git = async (args, settings) => {
    const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1", ...settings };
    await outputOf("git", args, { cwd: folder, env });
  };
  await git(["init", "--initial-branch=main"]);
  for (const [index, { author, subject, files }] of commits.entries()) {
    await fill(folder, files);
    await git(["add", "."]);
    const date = new Date(Date.UTC(2024, 0, 1 + index, 12)).toISOString();
    const identity = ["-c", `user.name=${author}`, "-c", `user.email=${author}@example.com`];
    await git([...identity, "commit", "-m", subject], { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date });
  }
  return folder;
}
