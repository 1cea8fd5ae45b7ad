// `architect config` under npx. The binary's own path is in a cache that may be emptied, so the entry names npx.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const architect = process.argv[2];
const { status, stdout } = spawnSync(architect, ["config"], { stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" });
if (status !== 0) process.exit(status ?? 1);

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const { name, version } = readJson(architect.replace(/dist\/[^/]+\/architect$/, "package.json"));
const cacheEntry = architect.slice(0, architect.lastIndexOf("/node_modules/"));
/** @type {string} A range of versions, a URL, or a file's path from the cache. */
const source = readJson(join(cacheEntry, "package.json")).dependencies[name];

function packageToAskFor() {
  if (source.startsWith("file:")) return `file:${resolve(cacheEntry, source.slice("file:".length))}`;
  return URL.canParse(source) ? source : `${name}@${version}`;
}

const configuration = JSON.parse(stdout);
const server = configuration.mcpServers.architect;
Object.assign(server, { command: "npx", args: ["--yes", packageToAskFor(), ...server.args] });
console.log(JSON.stringify(configuration, null, 2));
