// The command line, which needs no server to be running.
import assert from "node:assert/strict";
import { once } from "node:events";
import { stat, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App, ARCHITECT } from "./support/app.mjs";
import { loopbackServer, runProgram } from "./support/system.mjs";

let app, actions;
before(async () => {
  app = await App.create();
  const { paths } = JSON.parse(await app.operate(["openapi"]));
  actions = Object.values(paths).flatMap((path) => path.post?.operationId ?? []);
});
after(() => app.stop());

const act = async (...args) => JSON.parse(await app.operate(["action", ...args, "--json"]));
const create = (name, code, ...more) =>
  act("create_tool", "--name", name, "--description", name, "--code", code, ...more);

describe("architect action", () => {
  test("every action of the catalog is a subcommand with help", async () => {
    assert.ok(actions.length > 40);
    for (const action of actions) {
      assert.match(await app.operate(["action", action, "--help"]), new RegExp(`Usage: architect action ${action}`));
    }
  });

  test("values are read as their types: JSON, numbers, flags and repeated words", async () => {
    const schema = { type: "object", properties: { n: { type: "number", default: 2 } } };
    const options = [
      "--schema",
      JSON.stringify(schema),
      "--timeout-ms",
      "5000",
      "--tags",
      "a",
      "--tags",
      "b",
      "--force",
    ];
    await create("typed", "return params.n * 2", ...options, "--category", "data", "--tests", `[{"expect":4}]`);
    const source = await act("get_tool_source", "--name", "typed");
    assert.deepEqual([source.schema, source.timeout_ms, source.tags], [schema, 5000, ["a", "b"]]);
    assert.equal((await act("run-tool", "--name", "typed", "--params", `{"n":21}`)).result, 42);
    await act("update_tool", "--name", "typed", "--tags", "[]", "--description", "123");
    const [tool] = (await act("list_tools", "--category", "data", "--active_only", "false")).tools;
    assert.deepEqual([tool.tags, tool.description], [[], "123"]);
  });

  test("@FILE reads a value, @@ is a plain @, and a missing file is named", async () => {
    await writeFile(join(app.folder, "tool.js"), "// Echoes\nreturn params;\n");
    await writeFile(join(app.folder, "params.json"), `\uFEFF{"from":"a file"}\r\n`);
    await create("from_file", "@tool.js", "--author", "@@ada");
    const { code, author } = await act("get_tool_source", "--name", "from_file");
    assert.deepEqual([code, author], ["// Echoes\nreturn params;\n", "@ada"]);
    assert.deepEqual((await act("run_tool", "--name", "from_file", "--params", "@params.json")).result, {
      from: "a file",
    });
    const missing = await app.cli(["action", "validate_tool", "--code", "@absent.js"]);
    assert.equal(missing.code, 1);
    assert.match(missing.stderr, /Cannot read absent\.js/);
  });

  test("an error sets the exit code, and is JSON with --json", async () => {
    const args = ["action", "run_tool", "--name", "absent"];
    assert.deepEqual(await app.cli(args), { code: 1, stdout: "", stderr: "Tool 'absent' not found.\n" });
    const { code, stdout } = await app.cli([...args, "--json"]);
    assert.deepEqual([code, JSON.parse(stdout)], [1, { code: "not_found", error: "Tool 'absent' not found." }]);
  });

  test("a run that fails sets the exit code, and is on record when the command ends", async () => {
    await create("thrower", `throw new Error("no")`);
    const { code, stdout } = await app.cli(["action", "run_tool", "--name", "thrower", "--json"]);
    const { failure, run_id } = JSON.parse(stdout);
    assert.deepEqual([code, failure.message], [1, "no"]);
    const { actor, status } = await act("get_run", "--id", run_id);
    assert.deepEqual([actor, status], ["cli:operator", "failed"]);
  });

  test("without --json a result is an outline that cannot redraw the terminal", async () => {
    const shown = await app.operate(["action", "execute_code", "--code", String.raw`return { list: [1, "\x1b[2J"] }`]);
    assert.match(shown, /^result:\n {2}list:\n {4}- 1\n {4}- <U\+001B>\[2J$/m);
  });

  test("a misspelt action or option is a usage error that suggests the right one", async () => {
    for (const [args, meant] of [
      [["list_tols"], /list_tools/],
      [["list_tools", "--limt", "1"], /--limit/],
    ]) {
      const { code, stderr } = await app.cli(["action", ...args]);
      assert.equal(code, 2);
      assert.match(stderr, meant);
    }
  });
});

describe("other commands", () => {
  test("completions name every action, and the one for bash parses", async () => {
    for (const shell of ["bash", "zsh", "fish"]) {
      const script = await app.operate(["completions", shell]);
      assert.deepEqual(
        actions.filter((action) => !script.includes(action)),
        [],
        shell,
      );
    }
    assert.equal((await runProgram("bash", ["-n"], { input: await app.operate(["completions", "bash"]) })).code, 0);
  });

  test("config prints what a client needs to reach the same data", async () => {
    await create("configured", "return 1");
    const { command, args, env } = JSON.parse(await app.operate(["config"])).mcpServers.architect;
    assert.deepEqual(args, ["stdio"]);
    assert.equal(env.ARCHITECT_PORT, `${app.port}`);
    const { stdout } = await runProgram(command, ["action", "run_tool", "--name", "configured", "--json"], { env });
    assert.equal(JSON.parse(stdout).result, 1);
  });

  test("token create prints only the token, and refuses an unknown role", async () => {
    assert.match(await app.token("viewer"), /^architect_[0-9a-f]{64}$/);
    const { code, stderr } = await app.cli(["token", "create", "--role", "root"]);
    assert.equal(code, 2);
    assert.match(stderr, /viewer.*agent.*approver.*admin/);
  });

  test("commands that start together on a new folder all succeed, with one key", async (t) => {
    const own = await App.create();
    t.after(() => own.stop());
    const names = ["A", "B", "C", "D", "E", "F"];
    await Promise.all(names.map((name) => own.operate(["secret", "set", name], { input: `value of ${name}` })));
    const { secrets } = JSON.parse(await own.operate(["action", "get_system_status", "--json"]));
    assert.equal(secrets, names.length);
  });
});

describe("settings", () => {
  async function refusal(args, settings) {
    const { code, stdout, stderr } = await app.cli(args, { settings });
    assert.deepEqual([code, stdout], [1, ""], stderr);
    return stderr;
  }

  const BAD = [
    ["ARCHITECT_PORT", "http"],
    ["ARCHITECT_PORT", "70000"],
    ["ARCHITECT_WEBHOOK_PORT", "0"],
    ["ARCHITECT_WEBHOOK_URL", "hooks.test"],
    ["ARCHITECT_REPLY_WITHIN_SECONDS", "0"],
    ["ARCHITECT_BIND", "everywhere"],
    ["ARCHITECT_SANDBOX_POOL", "0"],
    ["ARCHITECT_SANDBOX_MAX_EXEC", "-1"],
    ["ARCHITECT_SANDBOX_MEMORY_MB", "128MB"],
    ["ARCHITECT_AUDIT_MAX_ROWS", "1.5"],
    ["ARCHITECT_DATABASE_URL", "architect.db"],
    ["ARCHITECT_PUBLIC_URL", "https://architect.test/below"],
    ["ARCHITECT_MASTER_KEY", "too short"],
    ["ARCHITECT_LOG", "architect=loud"],
  ];
  for (const [name, value] of BAD) {
    test(`${name}=${value} stops the server, with the setting's name`, async () => {
      assert.match(await refusal(["stdio"], { [name]: value }), new RegExp(name));
    });
  }

  test("stray spaces, empty values and ~ are taken as they were meant", async () => {
    const settings = { ARCHITECT_DATA_DIR: " ~/spaced out\r", ARCHITECT_SANDBOX_POOL: "", ARCHITECT_DATABASE_URL: "" };
    await app.operate(["action", "list_tools"], { settings });
    assert.ok((await stat(join(app.folder, "spaced out/architect.db"))).isFile());
  });

  test("quotes that no shell has removed are refused, and the value is not shown", async () => {
    await writeFile(join(app.folder, "quoted"), '"not shown"\r\n');
    for (const [name, settings] of [
      ["ARCHITECT_DATA_DIR", { ARCHITECT_DATA_DIR: '"not shown"' }],
      ["ARCHITECT_ALLOWED_HOSTS", { ARCHITECT_ALLOWED_HOSTS: "'not shown' " }],
      ["DASHBOARD_SECRET", { DASHBOARD_SECRET_FILE: "quoted" }],
    ]) {
      const stderr = await refusal(["stdio"], settings);
      assert.match(stderr, new RegExp(`${name} is in quotes`));
      assert.doesNotMatch(stderr, /not shown/);
    }
  });

  test("an allowed host that could never match is refused", async () => {
    for (const host of ["inner.test:3001", "https://inner.test"]) {
      assert.match(await refusal(["stdio"], { ARCHITECT_ALLOWED_HOSTS: host }), /no scheme or port/);
    }
  });

  test("a path with a variable, or in another encoding, does not lead to an empty installation", async () => {
    assert.match(await refusal(["stdio"], { ARCHITECT_DATA_DIR: "$HOME/data" }), /\$HOME\/data starts with a variable/);
    const inLatin1 = String.raw`ARCHITECT_DATA_DIR=$(printf 'caf\351') exec "$0" stdio`;
    const { stderr } = await runProgram("sh", ["-c", inLatin1, ARCHITECT], { env: app.env, cwd: app.folder });
    assert.match(stderr, /ARCHITECT_DATA_DIR is not UTF-8/);
  });

  test("a list in a file is the same with any line ends, and a byte order mark", async () => {
    const sources = ["https://127.0.0.1:1/acme/tools", "https://127.0.0.1:1/acme/more"];
    const listed = (settings) => app.operate(["action", "list_marketplace_peers"], { settings });
    const expected = await listed({ ARCHITECT_MARKETPLACES: sources.join(",") });
    for (const lineEnd of ["\r\n", "\r", " \n\n"]) {
      await writeFile(join(app.folder, "список"), `\ufeff${sources.join(lineEnd)}${lineEnd}`);
      assert.equal(await listed({ ARCHITECT_MARKETPLACES: "", ARCHITECT_MARKETPLACES_FILE: "список" }), expected);
    }
  });

  test("a data folder that cannot be made, a port in use and a role without NATS each name the fix", async () => {
    await writeFile(join(app.folder, "a-file"), "");
    assert.match(await refusal(["stdio"], { ARCHITECT_DATA_DIR: "a-file/data" }), /Set ARCHITECT_DATA_DIR/);
    const { port } = await loopbackServer(app, () => "taken");
    assert.match(await refusal(["serve"], { ARCHITECT_PORT: `${port}` }), /Cannot listen .* set ARCHITECT_PORT/);
    assert.match(await refusal(["serve", "gateway"]), /Set ARCHITECT_NATS_URL/);
  });

  for (const [name, scheme] of [
    ["ARCHITECT_NATS_URL", "nats"],
    ["ARCHITECT_DATABASE_URL", "postgres"],
  ]) {
    test(`a server that hangs up is reported under ${name}, without its password`, async (t) => {
      const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
      await once(server, "listening");
      t.after(() => server.close());
      const url = `${scheme}://user:hidden-password@127.0.0.1:${server.address().port}`;
      const stderr = await refusal(["stdio"], { [name]: url });
      assert.match(stderr, new RegExp(name));
      assert.doesNotMatch(stderr, /hidden-password/);
    });
  }
});
