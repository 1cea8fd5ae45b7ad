// Real NATS and PostgreSQL servers, from the system's packages. Each stops with its `owner`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { eventually, freePort, outputOf } from "./system.mjs";

const env = { ...process.env, LC_ALL: "C", PATH: `${process.env.PATH}:/usr/sbin` };

/** Database servers refuse to run as root. */
const idOf = (kind) => Number(execFileSync("id", [kind, "nobody"]));
export const serverUser = process.getuid() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : {};

export async function serverFolder(owner) {
  const folder = await mkdtemp(join(tmpdir(), "architect-server-"));
  owner.onStop(() => rm(folder, { recursive: true, force: true }));
  if (serverUser.uid) await chown(folder, serverUser.uid, serverUser.gid);
  return folder;
}

/** Starts a server, and waits until it has printed `ready`. */
export async function startServer(owner, command, args, ready, { signal = "SIGTERM", ...options } = {}) {
  const child = spawn(command, args, { env, stdio: ["ignore", "ignore", "pipe"], ...options });
  await once(child, "spawn").catch(() => assert.fail(`${command} is not installed. Run scripts/test.`));
  const exited = once(child, "exit");
  let output = "";
  child.stderr.on("data", (chunk) => (output += chunk));
  owner.onStop(() => (child.kill(signal), exited));
  await eventually(() => assert.match(output, ready));
  return child;
}

/** The same, for a server that a test takes down with `stop` and brings back with `start`. */
async function startRestartable(owner, ...launch) {
  let stopLatest;
  const stop = () => stopLatest?.();
  const start = () => startServer({ onStop: (cleanup) => (stopLatest = cleanup) }, ...launch);
  owner.onStop(stop);
  await start();
  return { start, stop };
}

export async function startNats(owner) {
  const port = await freePort();
  const args = ["--addr", "127.0.0.1", "--port", `${port}`, "--user", "architect", "--pass", "p@ss"];
  const server = await startRestartable(owner, "nats-server", args, /Server is ready/, { signal: "SIGKILL" });
  return { ...server, port, url: `nats://architect:p%40ss@127.0.0.1:${port}` };
}

export async function startPostgres(owner) {
  const newest = (await readdir("/usr/lib/postgresql")).toSorted((a, b) => b - a)[0];
  const program = (name) => `/usr/lib/postgresql/${newest}/bin/${name}`;
  const [folder, port] = [await serverFolder(owner), await freePort()];
  const options = { ...serverUser, cwd: folder, env };
  await outputOf(program("initdb"), ["-D", "db", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"], options);
  const args = ["-D", "db", "-h", "127.0.0.1", "-p", `${port}`, "-k", ""];
  // SIGQUIT writes no checkpoint, so the next start recovers as from a crash.
  const launch = [program("postgres"), args, /ready to accept/, { ...options, signal: "SIGQUIT" }];
  const server = await startRestartable(owner, ...launch);

  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const query = async (sql) => {
    return await outputOf(program("psql"), [url, "-XAtq", "-v", "ON_ERROR_STOP=1"], {
      input: sql,
    });
  };
  return { ...server, port, url, query };
}

/** Points `app` at a NATS and a PostgreSQL server of its own. */
export async function useNatsAndPostgres(app) {
  const [nats, postgres] = await Promise.all([startNats(app), startPostgres(app)]);
  Object.assign(app.env, { ARCHITECT_NATS_URL: nats.url, ARCHITECT_DATABASE_URL: postgres.url });
  return { nats, postgres };
}

/** A runner that is given neither the database nor the data folder. */
export function serveRunner(app, settings) {
  return app.serve("sandbox-runner", { ARCHITECT_DATABASE_URL: "", ARCHITECT_DATA_DIR: "/nonexistent", ...settings });
}
