// The fs capability: what it reaches, and how files are read and written.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { link, readdir, readFile, rename, stat, symlink, truncate, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { functionTool } from "./support/function-tools.mjs";
import { startFromCopy } from "./support/arranged-app.mjs";

let app, ok, sibling, files;
const filer = (...capabilities) => functionTool(app, capabilities, (method, ...args) => fs[method](...args));
const inOk = (work, definition) => functionTool(app, [`fs:read_write:${ok}`], work, definition);
const textOf = (...path) => readFile(join(...path), "utf8");

before(async () => {
  app = await startFromCopy();
  [ok, sibling] = [await app.makeFolder("ok"), await app.makeFolder("ok-private")];
  await writeFile(join(sibling, "note"), "private");
  files = await filer(`fs:read_write:${ok}`);
});
after(() => app.stop());

describe("working with files", () => {
  test("text is written, replaced, appended to and read", async () => {
    const path = join(ok, "naïve 🍐.txt");
    await files("writeFile", path, "a much longer text");
    await files("writeFile", path, "één\n");
    await files("appendFile", path, "two");
    assert.deepEqual([await files("readFile", path), await textOf(path)], ["één\ntwo", "één\ntwo"]);
  });

  test("every byte value survives", async () => {
    const tool = await inOk(async (path) => {
      await fs.writeFile(path, new Uint8Array(Array(258).keys()).subarray(1, 257));
      return [...(await fs.readBytes(path))];
    });
    const expected = [...Array(256).keys()].map((index) => (index + 1) % 256);
    assert.deepEqual(await tool(join(ok, "bytes")), expected);
    assert.deepEqual([...(await readFile(join(ok, "bytes")))], expected);
  });

  test("a BOM is dropped from text and kept in bytes", async () => {
    await writeFile(join(ok, "bom.csv"), "\uFEFFid");
    assert.equal(await files("readFile", join(ok, "bom.csv")), "id");
    assert.deepEqual(await files("readBytes", join(ok, "bom.csv")), { base64: "77u/aWQ=" });
  });

  test("text that is not UTF-8 is not garbled: it needs its encoding named", async () => {
    for (const encoding of ["latin1", "utf16le"]) {
      await writeFile(join(ok, encoding), "café", encoding);
      assert.match(await files.fails("readFile", join(ok, encoding)), /is not UTF-8 text/);
      assert.equal(await files("readFile", join(ok, encoding), encoding), "café");
    }
  });

  test("stat and exists describe files and folders", async () => {
    const path = join(ok, "five");
    await writeFile(path, "12345");
    const describeFile = await inOk(async (target) => {
      const found = await fs.stat(target);
      return [found.isFile(), found.isDirectory(), found.size, Math.floor(found.mtimeMs / 1000)];
    });
    assert.deepEqual(await describeFile(path), [true, false, 5, Math.floor((await stat(path)).mtimeMs / 1000)]);
    assert.deepEqual((await describeFile(ok)).slice(0, 2), [false, true]);
    assert.deepEqual([await files("exists", path), await files("exists", `${path}-not`)], [true, false]);
  });

  test("folders are made, listed, renamed and removed", async () => {
    const [tree, moved] = [join(ok, "tree"), join(ok, "moved")];
    await files("mkdir", join(tree, "a/b"), { recursive: true });
    await files("mkdir", join(tree, "a/b"), { recursive: true });
    await files("writeFile", join(tree, "z"), "");
    await files("rename", tree, moved);
    assert.deepEqual(await files("readdir", moved), ["a", "z"]);
    assert.deepEqual((await files("readdir", moved, { recursive: true })).toSorted(), ["a", "a/b", "z"]);
    await files("remove", join(moved, "z"));
    assert.match(await files.fails("remove", moved), /EISDIR/);
    assert.deepEqual(await readdir(moved), ["a"]);
    await files("remove", moved, { recursive: true });
    assert.deepEqual([existsSync(tree), existsSync(moved)], [false, false]);
  });

  test("a granted folder that does not exist yet can be made", async () => {
    const folder = join(app.folder, "fresh");
    await (
      await filer(`fs:write:${folder}`)
    )("mkdir", join(folder, "inner"), { recursive: true });
    assert.deepEqual(await readdir(folder), ["inner"]);
  });

  test("failures carry Node's codes", async () => {
    const code = await inOk((method, ...args) => fs[method](...args).catch((error) => error.code));
    await writeFile(join(ok, "there"), "");
    assert.equal(await code("readFile", join(ok, "absent")), "ENOENT");
    assert.equal(await code("writeFile", join(ok, "absent/file"), ""), "ENOENT");
    assert.equal(await code("readFile", ok), "EISDIR");
    assert.equal(await code("readdir", join(ok, "there")), "ENOTDIR");
    assert.equal(await code("mkdir", ok), "EEXIST");
    assert.equal(await code("writeFile", join(ok, "there"), "", { flag: "wx" }), "EEXIST");
  });

  test("calls that are not awaited one by one take effect in order", async () => {
    const tool = await inOk((path) => Promise.all([..."0123456789"].map((digit) => fs.appendFile(path, digit))));
    await tool(join(ok, "ordered"));
    assert.equal(await textOf(ok, "ordered"), "0123456789");
  });

  test("node:fs has its synchronous, callback and promise forms, under the same grant", async () => {
    const work = async (folder) => {
      nodeFs.mkdirSync(folder);
      nodeFs.writeFileSync(`${folder}/a`, "6869", "hex");
      nodeFs.appendFileSync(`${folder}/a`, "!");
      nodeFs.copyFileSync(`${folder}/a`, `${folder}/b`);
      nodeFs.unlinkSync(`${folder}/a`);
      return [
        nodeFs.readdirSync(folder, { withFileTypes: true }).map((entry) => [entry.name, entry.isFile()]),
        Buffer.isBuffer(nodeFs.readFileSync(`${folder}/b`)),
        await new Promise((resolve) => nodeFs.readFile(`${folder}/b`, "utf8", (_, text) => resolve(text))),
        await promised.readFile(new URL(`file://${folder}/b`), "base64"),
      ];
    };
    const tool = await inOk(work, {
      imports: 'import nodeFs from "node:fs"; import promised from "node:fs/promises";',
    });
    assert.deepEqual(await tool(join(ok, "node")), [[["b", true]], true, "hi!", "aGkh"]);
    assert.match(await tool.fails(join(sibling, "node")), /may not write/);
  });

  test("a file past the limit is refused at once by name, and can be streamed", async () => {
    const [from, to] = [join(ok, "large"), join(ok, "large-copy")];
    await writeFile(from, "start");
    await truncate(from, 70 << 20);
    assert.match(await files.fails("readBytes", from), /is 70 MB, over the size limit of 64 MB.*createReadStream/);
    const imports = `import { createReadStream, createWriteStream } from "node:fs";
      import { pipeline } from "node:stream/promises";`;
    const work = (source, target) => pipeline(createReadStream(source), createWriteStream(target));
    await (
      await inOk(work, { imports, timeout_ms: 60_000 })
    )(from, to);
    const digest = async (path) =>
      createHash("sha256")
        .update(await readFile(path))
        .digest("hex");
    assert.equal(await digest(to), await digest(from));
  });

  test("a write past the limit, and a path that cannot be one, are refused", async () => {
    const tool = await inOk((path) => fs.writeFile(path, new Uint8Array(65 << 20)));
    assert.match(await tool.fails(join(ok, "too-large")), /size limit of 64 MB/);
    assert.equal(existsSync(join(ok, "too-large")), false);
    for (const path of ["", "~/note", join(ok, "a/".repeat(3000))]) {
      assert.match(await files.fails("readFile", path), /Give a full path/);
    }
  });

  test("a named pipe is refused instead of blocking the run", async () => {
    execFileSync("mkfifo", [join(ok, "pipe")]);
    assert.match(await files.fails("readFile", join(ok, "pipe")), /not a regular file/);
  });
});

describe("the grant", () => {
  test("without one, the refusal names the capability to ask for", async () => {
    const message = await (await filer()).fails("readFile", join(ok, "a.txt"));
    assert.ok(message.includes(`needs the capability "fs:read:${ok}"`), message);
  });

  test("a sibling folder is out of reach, by its name and through ..", async () => {
    for (const path of [join(sibling, "note"), `${ok}/../ok-private/note`, `${ok}/absent/../../ok-private/note`]) {
      for (const method of ["readFile", "stat", "remove"]) assert.match(await files.fails(method, path), /may not/);
      assert.match(await files.fails("writeFile", path, "changed"), /may not write/);
      assert.equal(await files("exists", path), false);
    }
    assert.match(await files.fails("readdir", `${ok}/..`), /may not read/);
    await writeFile(join(ok, "mine"), "");
    assert.match(await files.fails("rename", join(ok, "mine"), join(sibling, "note")), /may not write/);
    assert.match(await files.fails("rename", join(sibling, "note"), join(ok, "taken")), /may not write/);
    assert.equal(await textOf(sibling, "note"), "private");
  });

  test("a link that leads out is refused, without saying where it leads", async () => {
    await symlink(join(sibling, "note"), join(ok, "to-file"));
    await symlink("../ok-private", join(ok, "to-folder"));
    await symlink(join(sibling, "planted"), join(ok, "dangling"));
    for (const [method, name, ...rest] of [
      ["readFile", "to-file"],
      ["readFile", "to-folder/note"],
      ["readdir", "to-folder"],
      ["stat", "to-file"],
      ["writeFile", "to-file", "changed"],
      ["mkdir", "to-folder/made"],
      ["remove", "to-folder/note"],
    ]) {
      const message = await files.fails(method, join(ok, name), ...rest);
      assert.match(message, /is a link that leads out of the granted folders/, `${method} ${name}`);
      assert.doesNotMatch(message, /ok-private/);
    }
    assert.doesNotMatch(await files.fails("writeFile", join(ok, "dangling"), "x"), /ok-private/);
    assert.deepEqual([await readdir(sibling), await textOf(sibling, "note")], [["note"], "private"]);
  });

  test("a link that stays inside works, and removing a link leaves its target", async () => {
    const folder = await app.makeFolder("ok/links");
    await writeFile(join(ok, "target"), "inside");
    await symlink(join(ok, "target"), join(folder, "in"));
    await symlink(sibling, join(folder, "out"));
    assert.equal(await files("readFile", join(folder, "in")), "inside");
    assert.deepEqual(await files("readdir", folder, { recursive: true }), ["in", "out"]);
    await files("remove", folder, { recursive: true });
    assert.deepEqual([await textOf(ok, "target"), await textOf(sibling, "note")], ["inside", "private"]);
  });

  test("a granted folder that is replaced by a link covers nothing", async () => {
    const folder = await app.makeFolder("swapped");
    const tool = await filer(`fs:read:${folder}`);
    await rename(folder, `${folder}-old`);
    await symlink(sibling, folder);
    assert.match(await tool.fails("readFile", join(folder, "note")), /leads out of the granted folders/);
  });

  test("a read grant changes nothing", async () => {
    const [tool, note] = [await filer(`fs:read:${sibling}`), join(sibling, "note")];
    for (const args of [
      ["writeFile", note, "x"],
      ["appendFile", note, "x"],
      ["mkdir", `${note}-folder`],
      ["rename", note, `${note}-moved`],
      ["remove", note],
    ]) {
      assert.match(await tool.fails(...args), /needs the capability "fs:write:/, args[0]);
    }
    assert.deepEqual([await tool("readdir", sibling), await tool("readFile", note)], [["note"], "private"]);
  });

  test("a write grant reads nothing, even by moving a file to where it may read", async () => {
    const box = await app.makeFolder("drop-box");
    const [tool, letter] = [await filer(`fs:write:${box}`, `fs:read_write:${ok}`), join(box, "letter")];
    await tool("writeFile", letter, "posted");
    for (const args of [
      ["readFile", letter],
      ["readdir", box],
      ["copyFile", letter, join(ok, "letter")],
      ["rename", letter, join(ok, "letter")],
    ]) {
      assert.match(await tool.fails(...args), /needs the capability "fs:read:/, args[0]);
    }
    assert.equal(await textOf(letter), "posted");
  });

  test("a write-only folder cannot be renamed so that its files come under a read grant", async () => {
    const box = dirname(await app.makeFolder("outer/unread/shown"));
    await writeFile(join(box, "shown/letter"), "unread");
    const outer = dirname(box);
    const tool = await filer(`fs:write:${outer}`, `fs:read:${outer}/public/shown`);
    assert.match(await tool.fails("rename", box, join(outer, "public")), /may not read/);
  });

  test("a grant for one file covers that file alone", async () => {
    const tool = await filer(`fs:read_write:${ok}/only.txt`);
    await tool("writeFile", join(ok, "only.txt"), "one");
    assert.equal(await tool("readFile", join(ok, "only.txt")), "one");
    assert.match(await tool.fails("writeFile", join(ok, "only.txt.bak"), ""), /may not write/);
  });
});

describe("what no grant reaches", () => {
  const OFF_LIMITS = /files of Architect or of the kernel/;
  const ownFiles = async () => [
    ...(await readdir(app.dataDir)).map((name) => join(app.dataDir, name)),
    join(app.binDir, "architect"),
    join(app.binDir, "architect-worker"),
  ];

  test("the data folder and the binaries, under a grant for a folder above them", async () => {
    const tool = await filer(`fs:read_write:${app.above}`);
    await tool("writeFile", join(app.above, "install/beside"), "allowed");
    for (const path of await ownFiles()) {
      for (const method of ["readBytes", "stat", "remove"]) assert.match(await tool.fails(method, path), OFF_LIMITS);
      assert.match(await tool.fails("appendFile", path, ""), OFF_LIMITS);
      assert.match(await tool.fails("rename", join(app.above, "install/beside"), path), OFF_LIMITS);
    }
    assert.match(await tool.fails("readdir", app.dataDir), OFF_LIMITS);
    assert.match(await tool.fails("writeFile", join(app.dataDir, "planted"), ""), OFF_LIMITS);
    assert.equal(await textOf(app.above, "install/beside"), "allowed");
  });

  test("a folder that holds them cannot be moved or removed", async () => {
    const tool = await filer(`fs:read_write:${app.above}`);
    for (const path of [dirname(app.dataDir), app.dataDir, app.binDir]) {
      assert.match(await tool.fails("rename", path, `${path}-moved`), OFF_LIMITS);
      assert.match(await tool.fails("remove", path, { recursive: true }), OFF_LIMITS);
    }
  });

  test("hard links to them in a granted folder", async () => {
    for (const [index, path] of (await ownFiles()).entries()) {
      await link(path, join(ok, `hard-${index}`));
      assert.match(await files.fails("readBytes", join(ok, `hard-${index}`)), OFF_LIMITS, path);
    }
  });

  test("/proc, /sys and /dev, under a grant for the root", async () => {
    const tool = await filer("fs:read:/");
    assert.equal(await tool("readFile", join(sibling, "note")), "private");
    await symlink("/proc/self", join(ok, "process"));
    for (const path of ["/proc/self/status", join(ok, "process/status"), "/dev/null"]) {
      assert.match(await tool.fails("readFile", path), OFF_LIMITS, path);
    }
    for (const path of ["/proc", "/sys", "/dev"]) assert.match(await tool.fails("readdir", path), OFF_LIMITS, path);
  });
});
