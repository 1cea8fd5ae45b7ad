// An npm registry on loopback, which serves the packages pinned in tests/packages and any that a test publishes.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App } from "./app.mjs";
import { fill } from "./files.mjs";
import { loopbackServer, outputOf } from "./system.mjs";

export const PACKAGES = join(import.meta.dirname, "../packages");
const CACHE = join(PACKAGES, ".packed");

const readJson = async (path) => JSON.parse(await readFile(path, "utf8"));

/** Packs `folders` into `destination`. Gives the manifest, file name and hash of each. */
async function pack(folders, destination) {
  const options = ["--ignore-scripts", "--offline", "--json", "--cache", join(destination, "npm-cache")];
  const stdout = await outputOf("npm", ["pack", ...options, ...folders], { cwd: destination });
  await rm(join(destination, "npm-cache"), { recursive: true, force: true });
  const packed = new Map(Object.values(JSON.parse(stdout)).map((each) => [each.id, each]));
  const manifests = await Promise.all(folders.map((folder) => readJson(join(folder, "package.json"))));
  return manifests.map((manifest) => {
    const { filename, integrity } = packed.get(`${manifest.name}@${manifest.version}`);
    return { manifest, filename, integrity };
  });
}

/** Before version 11, npm runs a package's `prepare` script even with --ignore-scripts. Such a one is packed from a copy. */
async function withoutPrepare(folder, copy) {
  const { scripts, ...manifest } = await readJson(join(folder, "package.json"));
  if (!scripts?.prepare) return folder;
  await cp(folder, copy, { recursive: true });
  await writeFile(join(copy, "package.json"), JSON.stringify(manifest));
  return copy;
}

/** The folder of tarballs for the present lock file. It appears whole or not at all, so test files may race for it. */
async function packPinned() {
  const lock = await readFile(join(PACKAGES, "package-lock.json"));
  const finished = join(CACHE, createHash("sha256").update(lock).digest("hex").slice(0, 16));
  if (existsSync(finished)) return finished;
  assert.ok(existsSync(join(PACKAGES, "node_modules")), "Run npm ci --ignore-scripts in tests/packages.");

  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(join(CACHE, "draft-"));
  try {
    const copies = join(draft, "copies");
    const paths = Object.keys(JSON.parse(lock).packages).filter(Boolean);
    const folders = paths.map((path, index) => withoutPrepare(join(PACKAGES, path), join(copies, `${index}`)));
    await writeFile(join(draft, "releases"), JSON.stringify(await pack(await Promise.all(folders), draft)));
    await rm(copies, { recursive: true, force: true });
    await rename(draft, finished).catch((error) => assert.ok(existsSync(finished), error));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return finished;
}

/** Starts a registry that stops with `owner`, or at `stop()`. `requests` holds all that came. */
export async function startRegistry(owner) {
  const listings = new Map();
  const tarballs = new Map();
  let stop;
  const server = await loopbackServer(
    { onStop: (cleanup) => owner.onStop((stop = cleanup)) },
    async (request, response) => {
      const path = decodeURIComponent(request.url.slice(1));
      if (listings.has(path)) return listings.get(path);
      if (tarballs.has(path)) response.end(await readFile(tarballs.get(path)));
      else response.writeHead(404).end();
    },
  );

  function add(folder, { manifest, filename, integrity }, { tag = "latest", dist } = {}) {
    const { name, version } = manifest;
    const path = `${name}/-/${filename}`;
    const listing = listings.get(name) ?? { name, "dist-tags": {}, versions: {} };
    listing.versions[version] = { ...manifest, dist: { tarball: `${server.url}/${path}`, integrity, ...dist } };
    listing["dist-tags"][tag] = version;
    listings.set(name, listing);
    tarballs.set(path, join(folder, filename));
  }

  /**
   * Publishes packages in order. Each is a package.json, with `contents` (path to text), and perhaps a `tag`, or
   * a `dist` that overrides what the listing says of the tarball.
   */
  async function publish(...packages) {
    const folder = await mkdtemp(join(tmpdir(), "architect-packages-"));
    owner.onStop(() => rm(folder, { recursive: true, force: true }));
    const sources = packages.map(async ({ contents, tag: _tag, dist: _dist, ...manifest }, index) => {
      const source = join(folder, `${index}`);
      const files = { "package.json": JSON.stringify({ version: "1.0.0", ...manifest }), ...contents };
      return await fill(source, files);
    });
    const releases = await pack(await Promise.all(sources), folder);
    releases.forEach((release, index) => add(folder, release, packages[index]));
  }

  const pinned = await packPinned();
  for (const release of await readJson(join(pinned, "releases"))) add(pinned, release);
  return { ...server, listings, publish, stop };
}

/** Like `App.start`, with a registry of its own in `app.registry`. */
export async function startWithRegistry(settings) {
  const app = await App.create(settings);
  app.registry = await startRegistry(app);
  app.env.npm_config_registry = app.registry.url;
  app.agent = await app.connectStdio();
  return app;
}
