// The tarball and the npm package, from packing to the main job, in the hands of a newcomer.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, readdir, readlink, stat, writeFile } from "node:fs/promises";
import { machine } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { BIN_DIR, ROOT } from "./support/app.mjs";
import { HIDDEN, Newcomer } from "./support/newcomer.mjs";
import { childrenOf, untilGone } from "./support/processes.mjs";
import { runProgram } from "./support/system.mjs";

const FOLDER = `architect-linux-${machine()}`;
const NOTICES = "Notices for a test\n";
const VERSION = (await readFile(join(ROOT, "Cargo.toml"), "utf8")).match(/^version = "(.*)"/m)[1];
/** `npm pack` has no setting for this, and would spend a minute on the binaries. */
const NO_COMPRESSION = `const zlib = require("node:zlib");
  zlib.Gzip = class extends zlib.Gzip { constructor(options) { super({ ...options, level: 0 }); } };`;

let user, tarball, withNsjail;

const readJson = async (...path) => JSON.parse(await readFile(join(...path), "utf8"));
const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

async function succeed(command, args, settings) {
  const env = { ...process.env, npm_config_cache: join(user.home, "packing-cache"), ...settings };
  const { code, stdout, stderr } = await runProgram(command, args, {
    cwd: ROOT,
    env: { ...env, npm_config_offline: "true" },
  });
  assert.equal(code, 0, `${command}: ${stderr}`);
  return stdout.trim();
}

/** Settings under which `uname -s` and `uname -m` name another machine. */
async function pretendToBe(system, processor) {
  const folder = await user.app.makeFolder(`${system}-${processor}`);
  const script = `#!/bin/sh\nif [ "$1" = -s ]; then echo ${system}; else echo ${processor}; fi`;
  await writeFile(join(folder, "uname"), script, { mode: 0o755 });
  return { PATH: `${folder}:${user.bin}` };
}

async function preload(name, code) {
  await writeFile(join(user.home, `${name}.cjs`), code);
  return { NODE_OPTIONS: `--require ${join(user.home, `${name}.cjs`)}` };
}

before(async () => {
  user = await Newcomer.create();
  withNsjail = { ARCHITECT_NSJAIL: await user.fetchNsjail() };
  tarball = join(user.home, "release.tar");
  await writeFile(join(user.home, "notices"), NOTICES);
  await succeed("packaging/pack-tarball", [BIN_DIR, join(user.home, "notices"), tarball]);
});
after(() => user.app.stop());

test("the newcomer is not root, and sees neither the source nor the build", async () => {
  assert.notEqual(await user.succeed(["id", "-u"]), "0");
  assert.equal((await user.run(["find", ...HIDDEN, "-type", "f"])).stdout, "");
});

test("the npm package and the registry's entry have the crates' version", async () => {
  const [manifest, server] = [
    await readJson(ROOT, "packaging/npm/package.json"),
    await readJson(ROOT, "packaging/server.json"),
  ];
  assert.deepEqual([manifest.version, server.version, server.packages[0].version], [VERSION, VERSION, VERSION]);
});

describe("the tarball", () => {
  let architect;
  before(async () => {
    await user.succeed(["tar", "-xf", tarball]);
    architect = [join(user.home, FOLDER, "architect")];
  });

  test("holds the licences and the manual", async () => {
    const files = await readdir(join(user.home, FOLDER), { recursive: true });
    for (const file of ["LICENSE", "README.md", "docs/install.md"]) assert.ok(files.includes(file), file);
    assert.equal(await readFile(join(user.home, FOLDER, "THIRD-PARTY-NOTICES.txt"), "utf8"), NOTICES);
  });

  test("says that nsjail is missing", (t) => user.missNsjail(t, architect));

  test("does the main job", async (t) => {
    await user.doMainJob(t, architect, await user.configuration(architect, withNsjail));
  });
});

describe("the npm package", () => {
  const otherProcessor = machine() === "x86_64" ? "aarch64" : "x86_64";
  let packed, npx;

  before(async () => {
    const other = `architect-linux-${otherProcessor}`;
    await writeFile(join(await user.app.makeFolder(other), "architect"), '#!/bin/sh\necho other "$@"', { mode: 0o755 });
    await user.succeed(["tar", "-cf", "other.tar", other]);
    const settings = { GITHUB_REPOSITORY: "Example/Architect", ...(await preload("no-compression", NO_COMPRESSION)) };
    const name = await succeed("packaging/pack-npm", [user.home, tarball, join(user.home, "other.tar")], settings);
    packed = join(user.home, name);
    npx = ["npx", "--yes", `file:${packed}`];
  });

  describe("under npx", () => {
    test("says that nsjail is missing", (t) => user.missNsjail(t, npx));

    test("prints an entry that does the main job after npm's cache is emptied", async (t) => {
      const entry = await user.configuration(npx, withNsjail);
      assert.deepEqual([entry.command, ...entry.args], [...npx, "stdio"]);
      await user.succeed(["rm", "-r", ".npm"]);
      const agent = await user.doMainJob(t, npx, entry);

      const started = descendantsOf(agent.pid);
      const programs = await Promise.all(started.map((pid) => readlink(`/proc/${pid}/exe`).catch(() => "")));
      const server = started[programs.findIndex((program) => program.endsWith(`/${FOLDER}/architect`))];
      for (const stream of [0, 1]) {
        const [ofNpx, ofServer] = [agent.pid, server].map((pid) => readlink(`/proc/${pid}/fd/${stream}`));
        assert.equal(await ofServer, await ofNpx, "nothing relays the client's streams");
      }
      await agent.client.close();
      await untilGone(started);
    });

    test("is refused on other systems", async () => {
      const onMac = await preload("mac", 'Object.defineProperty(process, "platform", { value: "darwin" });');
      const { code, stderr } = await user.run(npx, { ...onMac, npm_config_cache: join(user.home, "other-cache") });
      assert.equal(code, 1);
      assert.match(stderr, /Unsupported platform.*wanted {"os":"linux"/);
    });
  });

  describe("installed with npm", () => {
    let architect, installed;
    before(async () => {
      const prefix = join(user.home, "a prefix");
      await user.succeed(["npm", "install", "--global", "--ignore-scripts", "--prefix", prefix, packed]);
      architect = join(prefix, "bin/architect");
      installed = join(prefix, "lib/node_modules/@example/architect");
    });

    test("has the names that the registry's entry gives, and the notices", async () => {
      const [manifest, server] = [await readJson(installed, "package.json"), await readJson(user.home, "server.json")];
      assert.deepEqual([manifest.name, manifest.mcpName], ["@example/architect", "io.github.Example/Architect"]);
      assert.deepEqual([server.packages[0].identifier, server.name], [manifest.name, manifest.mcpName]);
      assert.equal(manifest.private, undefined);
      assert.equal(await readFile(join(installed, "dist", FOLDER, "THIRD-PARTY-NOTICES.txt"), "utf8"), NOTICES);
    });

    test("has a worker that every user may run, as a jail started by root needs", async () => {
      assert.equal((await stat(join(installed, "dist", FOLDER, "architect-worker"))).mode & 0o777, 0o755);
    });

    test("answers to the original's command, and passes on exit codes", async () => {
      assert.equal(await user.succeed([`${architect}-mcp`, "--version"]), `architect ${VERSION}`);
      assert.equal((await user.run([architect, "no-such-command"])).code, 2);
    });

    test("prints an entry that names the binary itself", async () => {
      assert.equal((await user.configuration([architect])).command, join(installed, "dist", FOLDER, "architect"));
    });

    for (const [how, stop] of Object.entries({
      "its input closes": (server) => server.stdin.end(),
      "it gets SIGTERM": (server) => server.kill("SIGTERM"),
    })) {
      test(`stops in good order when ${how}`, async (t) => {
        const { command, args, ...options } = user.launch([architect], withNsjail);
        const server = spawn(command, args, { ...options, stdio: ["pipe", "pipe", "ignore"] });
        t.after(() => server.kill("SIGKILL"));
        const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
        server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`);
        await once(server.stdout, "data");
        stop(server);
        assert.deepEqual(await once(server, "exit"), [0, null]);
      });
    }

    test("chooses the binaries by processor", async () => {
      assert.equal(await user.succeed([architect, "a  b"], await pretendToBe("Linux", otherProcessor)), "other a  b");
    });

    for (const [system, processor, reason] of [
      ["Darwin", "arm64", /needs Linux, and this is Darwin\. Run Architect in containers/],
      ["Linux", "riscv64", /no binaries for riscv64/],
    ]) {
      test(`says why it cannot run on ${system} ${processor}`, async () => {
        const { code, stdout, stderr } = await user.run([architect], await pretendToBe(system, processor));
        assert.deepEqual([code, stdout], [1, ""]);
        assert.match(stderr, reason);
      });
    }
  });
});
