const { execSync } = require("child_process");

function gitDirty({ repo }) {
  const git = (args) => execSync(`git ${args}`, { cwd: repo, encoding: "utf8" }).trimEnd();
  const changes = git("status --porcelain").split("\n").filter(Boolean);
  return {
    branch: git("rev-parse --abbrev-ref HEAD"),
    dirty: changes.length > 0,
    files: changes.map((l) => l.slice(3)),
  };
}

module.exports = { gitDirty };
