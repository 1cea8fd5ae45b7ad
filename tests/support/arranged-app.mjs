// Architect started among files that a test has arranged.
import { constants, existsSync } from "node:fs";
import { copyFile, realpath, symlink } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Agent } from "./agent.mjs";
import { App, ARCHITECT, BIN_DIR } from "./app.mjs";

/**
 * Like `App.start`, from a copy of the binaries, for tests that try to move or change them.
 * The folder `app.above` holds `install/bin` (`app.binDir`) and `install/data` (`app.dataDir`).
 */
export async function startFromCopy(settings) {
  const app = await App.create(settings);
  app.above = await app.makeFolder("above");
  app.binDir = await app.makeFolder("above/install/bin");
  app.dataDir = app.env.ARCHITECT_DATA_DIR = join(app.above, "install/data");
  for (const name of ["architect", "architect-worker"]) {
    await copyFile(join(BIN_DIR, name), join(app.binDir, name), constants.COPYFILE_FICLONE);
  }
  const nsjail = join(BIN_DIR, "nsjail");
  if (existsSync(nsjail)) await symlink(await realpath(nsjail), join(app.binDir, "nsjail"));
  return await startWith(app, join(app.binDir, "architect"), ["stdio"]);
}

/** Like `App.start`. Architect alone sees a file system mounted on `app.mountPoint`, in a namespace of its own. */
export async function startWithMount() {
  const app = await App.create();
  app.mountPoint = await app.makeFolder("disks/second");
  const asUser = process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const script = 'mount -t tmpfs none "$1" && echo mounted > "$1/note" && exec "$2" stdio';
  return await startWith(app, "unshare", [...asUser, "--mount", "sh", "-c", script, "sh", app.mountPoint, ARCHITECT]);
}

export async function startWith(app, command, args) {
  const env = { ARCHITECT_LOG: "error", ...app.env };
  const client = new Client({ name: "test-client", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command, args, env, cwd: app.folder }));
  app.onStop(() => client.close());
  app.agent = new Agent(client);
  return app;
}
