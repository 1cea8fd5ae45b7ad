// Architect started from a copy of its binaries, for tests that try to move or change them.
import { constants, existsSync } from "node:fs";
import { copyFile, realpath, symlink } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Agent } from "./agent.mjs";
import { App, BIN_DIR } from "./app.mjs";

/** Like `App.start`. The folder `app.above` holds `install/bin` (`app.binDir`) and `install/data` (`app.dataDir`). */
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

  const env = { ARCHITECT_LOG: "error", ...app.env };
  const command = join(app.binDir, "architect");
  const client = new Client({ name: "test-client", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command, args: ["stdio"], env, cwd: app.folder }));
  app.onStop(() => client.close());
  app.agent = new Agent(client);
  return app;
}
