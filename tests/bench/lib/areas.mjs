// Each feature, filled to a given size, and the work that is timed on it.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { entryFiles, makeEntry, makeExport, newSigner } from "../../support/exports.mjs";
import { startGitHub } from "../../support/github.mjs";
import { startRegistry } from "../../support/registry.mjs";
import { inLanes, runProgram } from "../../support/system.mjs";
import { freshNumber, timed } from "./measures.mjs";

/** Work that should take as long at any size, and work that may take ten times as long at ten times the size. */
const steady = (label, work) => ({ label, growth: 1, unit: "ms", measure: (...args) => timed(() => work(...args)) });
const linear = (label, work) => ({ ...steady(label, work), growth: 10 });
/** For work that can be done only once. */
const once = (row) => ({ ...row, isOnce: true });

const upTo = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const randomWord = () =>
  randomBytes(6)
    .toString("hex")
    .replaceAll(/\d/g, (digit) => "ghijklmnop"[digit]);

const VERBS = ["Fetch", "Convert", "Summarise", "Validate", "Archive", "Translate", "Merge"];
const THINGS = [
  "invoices",
  "images",
  "tickets",
  "forecasts",
  "contracts",
  "orders",
  "logs",
  "events",
  "quotes",
  "maps",
];
const describe = (n) => `${VERBS[n % VERBS.length]} the ${THINGS[n % THINGS.length]} of customer c${n}x, by date`;

const checkedAdd = async (call, a = freshNumber()) => assert.equal(await call({ a, b: 1 }), a + 1);

const TRIVIAL = steady("A trivial call", (it) => it.add(freshNumber()));
const COMMAND = steady("A trivial call by command", (it) => checkedAdd((params) => it.callByCommand("add", params)));
const MEMORY = once({ label: "Memory (PSS)", growth: 10, unit: "MiB", measure: (it) => it.footprint().mebibytes });

/** These come last, since they end the server whose memory is measured. */
const afterRestart = (row) => ({ ...row, measure: (it, size) => it.stop().then(() => row.measure(it, size)) });
const START = afterRestart(steady("Start to first result", (it) => it.start().then(() => it.add(freshNumber()))));

const paths = {
  size: 10,
  unit: "trivial calls at once",
  prepare: async (it) => (it.deliver = await it.webhookFor("add")),
  rows: Object.entries({
    "MCP over stdio": (it, params) => it.server.call("add", params),
    "MCP over HTTP": (it, params) => it.callOverHttp("add", params),
    REST: (it, params) => it.callOverRest("add", params),
    "The command line": (it, params) => it.callByCommand("add", params),
    "A webhook": (it, params) => it.deliver(params),
  }).map(([label, call]) =>
    linear(label, (it, size) => Promise.all(upTo(size, () => checkedAdd((params) => call(it, params))))),
  ),
};

async function listOverMcp(it, size) {
  assert.ok((await it.server.request("tools/list", {})).tools.length > size);
}

async function createAndCall(it, more) {
  const [name, n] = [randomWord(), freshNumber()];
  await it.install({ name, code: `return params.a + params.b + ${n} - ${n};`, ...more });
  await it.add(n, name);
}

const tools = {
  size: 10_000,
  unit: "tools",
  rows: [
    once(
      linear("Create them all", (it, size) =>
        inLanes(size, 8, (n) => it.install({ name: `job_${n}`, description: describe(n), code: `return ${n};` })),
      ),
    ),
    TRIVIAL,
    linear("tools/list", listOverMcp),
    linear("A page of list_tools, with the total", async (it) => {
      assert.equal((await it.server.act("find", "list_tools", { limit: 20 })).tools.length, 20);
    }),
    linear("search_tools", async (it) => {
      const { matches } = await it.server.act("find", "search_tools", { query: describe(7) });
      assert.equal(matches[0].tool.name, "job_7");
    }),
    steady("Create with force, then call", (it) => createAndCall(it)),
    linear("Create unless one is similar, then call", (it) => createAndCall(it, { force: false })),
    steady("Update, then call", async (it) => {
      const n = freshNumber();
      await it.server.act("tool", "update_tool", { name: "job_0", code: `return ${n};` });
      assert.equal(await it.server.call("job_0", { a: 1, b: 1 }), n);
    }),
    linear("get_system_status", async (it, size) => assert.ok((await it.rest("get_system_status")).tools > size)),
    linear("get_tool_graph", async (it, size) => assert.ok((await it.rest("get_tool_graph")).orphans.length > size)),
    COMMAND,
    MEMORY,
    START,
    afterRestart(linear("Start to first tools/list", (it, size) => it.start().then(() => listOverMcp(it, size)))),
  ],
};

const RUN_SQL = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.stdin.read())";
const HISTORY_MS = 20 * 24 * 3600 * 1000;
const runId = (at) => `${at.toString(16).padStart(12, "0").replace(/.{8}/, "$&-")}-7000-8000-000000000000`;

/** Copies of two real records over 20 days. One in 50 is a failure of `broken`, and the rest are of `add`. */
async function insertRuns(it, size) {
  await it.install({ name: "broken", code: "throw new Error('Out of order');" });
  const call = (name) => it.rest("run_tool", { name, params: { a: 1, b: 1 } });
  const [good, bad] = [(await call("add")).run_id, (await call("broken")).run_id];
  await it.rest("get_run", { id: bad });
  const [first, step] = [Date.now() - HISTORY_MS, Math.floor(HISTORY_MS / size)];
  const copied = "tool_name, version, trigger, actor, status, duration_us, preview, failure, activity, params, result";
  const input = `CREATE TEMP TABLE models AS SELECT * FROM runs WHERE id IN ('${good}', '${bad}');
    WITH RECURSIVE times (n, at) AS (
      SELECT 0, ${first} UNION ALL SELECT n + 1, at + ${step} FROM times WHERE n + 1 < ${size})
    INSERT INTO runs (id, started_at, updated_at, ${copied})
    SELECT printf('%08x-%04x-7000-8000-000000000000', at >> 16, at & 65535), at, at, ${copied}
    FROM times CROSS JOIN models WHERE models.id = IIF(n % 50 = 49, '${bad}', '${good}');`;
  await it.stop();
  const { code, stderr } = await runProgram("python3", ["-c", RUN_SQL, join(it.app.dataDir, "architect.db")], {
    input,
  });
  assert.equal(code, 0, stderr);
  await it.start();
  await it.app.untilListening();
  it.oldRunId = runId(first + step * (size >> 1));
}

const listRuns = (label, filter, count) =>
  steady(label, async (it) => {
    assert.equal((await it.rest("list_runs", { limit: 20, ...filter })).runs.length, count);
  });
const listAudit = (label, filter, count) =>
  steady(label, async (it) => {
    assert.equal((await it.rest("get_audit_logs", { limit: 20, ...filter })).entries.length, count);
  });

const runs = {
  size: 1_000_000,
  unit: "run records",
  prepare: insertRuns,
  rows: [
    TRIVIAL,
    listRuns("The newest runs", {}, 20),
    listRuns("Those of one tool", { tool_name: "broken" }, 20),
    listRuns("Those that failed", { status: "failed" }, 20),
    listRuns("Those of a trigger that has none", { trigger: "schedule" }, 0),
    listRuns("Failures of a tool that has none", { tool_name: "add", status: "failed" }, 0),
    listRuns("Successes of a tool that has none", { tool_name: "broken", status: "succeeded" }, 0),
    steady("An old run", async (it) => assert.equal((await it.rest("get_run", { id: it.oldRunId })).id, it.oldRunId)),
    listAudit("The audit log", {}, 20),
    listAudit("Its failed runs", { action: "tool_execution_failed" }, 20),
    steady("get_overview", async (it) => assert.ok((await it.rest("get_overview")).periods.length > 0)),
    steady("get_mutation_context", async (it) => {
      assert.deepEqual((await it.rest("get_mutation_context", { tool_name: "add" })).failures, []);
    }),
    COMMAND,
    MEMORY,
    START,
  ],
};

const ANY_OBJECT = { type: "object" };
const setSecret = (it, name, value = randomBytes(20).toString("hex")) => it.rest("set_secret", { name, value });
const KNOWN_SECRET = "a-value-that-must-be-hidden";
const PROSE = "The 12 quick brown foxes jumped over 345 lazy dogs, and faced a bad decade. ".repeat(13_000);

const secrets = {
  size: 1000,
  unit: "secrets",
  prepare: async (it) => {
    await it.install({ name: "echo", schema: ANY_OBJECT, code: "return params.text;" });
    await setSecret(it, "KNOWN", KNOWN_SECRET);
  },
  rows: [
    once(linear("Set them all", (it, size) => inLanes(size, 1, (n) => setSecret(it, `TOKEN_${n}`)))),
    TRIVIAL,
    steady("Redact a result of 1 MB", async (it) => {
      assert.ok((await it.callOverRest("echo", { text: PROSE + KNOWN_SECRET })) === `${PROSE}[REDACTED:KNOWN]`);
    }),
    steady("Change one, then call", (it) => setSecret(it, "TOKEN_0").then(() => it.add(freshNumber()))),
    linear("list_secrets", async (it, size) => assert.equal((await it.rest("list_secrets")).secrets.length, size + 1)),
    COMMAND,
    MEMORY,
    START,
  ],
};

const ROW_BYTES = 64;
const ROW_CODE = `(n) => ({ id: 1e6 + n, name: "customer " + (1e6 + n), city: "Leeds", ok: true })`;
const makeRow = (n) => ({ id: 1e6 + n, name: `customer ${1e6 + n}`, city: "Leeds", ok: true });
const rowsIn = (kilobytes) => Math.floor((kilobytes * 1000) / ROW_BYTES);

const sendText = (label, call) =>
  linear(label, async (it) => assert.equal(await call(it, { items: it.text }), it.text.length));

async function readInPages(it, size) {
  const { run_id: id } = await it.server.call("make_text", { length: size * 1000 });
  let text = "";
  for (let offset = 0; offset !== undefined;) {
    const { page } = await it.server.act("run", "get_run", { id, offset });
    [text, offset] = [text + page.text, page.next_offset];
  }
  assert.ok(JSON.parse(text) === it.text);
}

const payloads = {
  size: 8000,
  unit: "KB",
  prepare: async (it, size) => {
    const install = (name, code) => it.install({ name, schema: ANY_OBJECT, code });
    await install("count", "return params.items.length;");
    await install("make_text", "return 'word '.repeat(params.length / 5);");
    await install("make_rows", `return [...Array(params.length).keys()].map(${ROW_CODE});`);
    it.deliver = await it.webhookFor("count");
    Object.assign(it, { text: "word ".repeat(size * 200), rows: upTo(rowsIn(size), makeRow) });
  },
  rows: [
    sendText("Text in, over stdio", (it, params) => it.server.call("count", params)),
    sendText("Text in, over HTTP", (it, params) => it.callOverHttp("count", params)),
    sendText("Text in, over REST", (it, params) => it.callOverRest("count", params)),
    sendText("Text in, to a webhook", (it, params) => it.deliver(params)),
    linear("Objects in, over stdio", async (it) => {
      assert.equal(await it.server.call("count", { items: it.rows }), it.rows.length);
    }),
    linear("Text out, over REST", async (it) => {
      assert.ok((await it.callOverRest("make_text", { length: it.text.length })) === it.text);
    }),
    linear("Objects out, over REST", async (it) => {
      const rows = await it.callOverRest("make_rows", { length: it.rows.length });
      assert.deepEqual([rows.length, rows.at(-1)], [it.rows.length, it.rows.at(-1)]);
    }),
    linear("Text out, over stdio, page by page", readInPages),
    MEMORY,
  ],
};

const runChain = (name, background) => async (it, size) => {
  const n = freshNumber();
  assert.equal((await it.resultOf("execute_pipeline", { name, input: { n }, background })).n, n + size);
};

const pipelines = {
  size: 200,
  unit: "steps",
  prepare: async (it, size) => {
    const code = "return { n: params.n + 1, text: 'x'.repeat(params.bytes) };";
    await it.install({ name: "step", schema: ANY_OBJECT, code });
    for (const [name, bytes] of Object.entries({ light: 0, heavy: 10_000 })) {
      const steps = upTo(size, (index) => ({
        tool: "step",
        params: { n: index === 0 ? "$input.n" : "$prev.result.n", bytes },
        outputAs: `output_${index}`,
      }));
      await it.rest("create_pipeline", { name, description: name, steps });
    }
  },
  rows: [
    linear("A pipeline", runChain("light", false)),
    linear("In the background", runChain("light", true)),
    linear("Each step naming 10 KB", runChain("heavy", false)),
    linear("The same, in the background", runChain("heavy", true)),
    MEMORY,
  ],
};

const batches = {
  size: 5000,
  unit: "items",
  prepare: (it) => {
    const steps = [{ tool: "add", forEach: "$input.items", params: { a: "$item", b: 1 } }];
    return it.rest("create_pipeline", { name: "each", description: "Adds to each", steps });
  },
  rows: [
    linear("batch_execute", async (it, size) => {
      const inputs = upTo(size, (a) => ({ a, b: 1 }));
      const { results } = await it.resultOf("batch_execute", { tool_name: "add", inputs });
      assert.deepEqual(
        results,
        upTo(size, (a) => ({ result: a + 1 })),
      );
    }),
    linear("A pipeline's forEach", async (it, size) => {
      const result = await it.resultOf("execute_pipeline", { name: "each", input: { items: upTo(size, Number) } });
      assert.deepEqual(
        result,
        upTo(size, (a) => a + 1),
      );
    }),
    MEMORY,
  ],
};

const browse = (args) => async (it, size) => {
  const { total, warnings } = await it.rest("marketplace_browse", { limit: 20, ...args });
  assert.deepEqual([total, warnings ?? []], [size, []]);
};

const marketplace = {
  size: 5000,
  unit: "marketplace entries",
  settings: async (owner, size) => {
    const signer = newSigner();
    const entry = (n) => makeEntry(makeExport({ name: `job_${n}`, description: describe(n) }, signer));
    const files = entryFiles(...upTo(size, entry));
    return { ARCHITECT_MARKETPLACES: (await startGitHub(owner)).addRepository("acme/tools", { files }).url };
  },
  rows: [
    once(linear("The first page, with the download", browse())),
    steady("A page", browse()),
    steady("A page, asking GitHub for changes", browse({ refresh: true })),
    linear("A search", async (it) => {
      assert.equal((await it.rest("marketplace_browse", { query: "c7x" })).entries[0].id, "job_7");
    }),
    steady("marketplace_read", async (it) => {
      assert.equal((await it.rest("marketplace_read", { id: "job_7" })).description, describe(7));
    }),
    steady("marketplace_install", async (it) => {
      assert.equal((await it.rest("marketplace_install", { id: "job_7", overwrite: true })).name, "job_7");
    }),
    MEMORY,
  ],
};

/** About 1 KB, which a minifier cannot shorten. */
const makeFunction = (n) => `exports.f${n} = (a) => a + ${n} + [${upTo(65, () => `"${randomWord()}"`)}].length - 65;`;
const FUNCTIONS_IN_A_FILE = 10;

const packages = {
  size: 4000,
  unit: "KB of npm package",
  settings: async (owner, size) => {
    const parts = upTo(Math.ceil(size / FUNCTIONS_IN_A_FILE), (part) => [
      `part${part}.js`,
      upTo(FUNCTIONS_IN_A_FILE, (n) => makeFunction(part * FUNCTIONS_IN_A_FILE + n)).join("\n"),
    ]);
    const index = parts.map(([path]) => `Object.assign(exports, require("./${path}"));`).join("\n");
    const registry = await startRegistry(owner);
    await registry.publish({ name: "large", contents: { ...Object.fromEntries(parts), "index.js": index } });
    return { npm_config_registry: registry.url };
  },
  rows: [
    once(
      linear("Create a tool that imports it", (it) =>
        it.install({ name: "importer", code: 'import large from "npm:large"; return large.f1(params.a);' }),
      ),
    ),
    linear("Call that tool", (it) => it.add(freshNumber(), "importer")),
    TRIVIAL,
    MEMORY,
  ],
};

/**
 * `size` is ten times the usual. `settings(owner, size)` starts any outside hosts, and `prepare(architect, size)` fills
 * the installation. The rows are measured in order.
 */
export const AREAS = { paths, tools, runs, secrets, payloads, pipelines, batches, marketplace, packages };
