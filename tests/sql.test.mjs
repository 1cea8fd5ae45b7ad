// The sql capability, on real PostgreSQL, MariaDB and SQLite databases.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { link, readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { functionTool, setSecret } from "./support/function-tools.mjs";
import { startMariaDb } from "./support/mariadb.mjs";
import { startPostgres } from "./support/servers.mjs";
import { eventually } from "./support/system.mjs";

const PASSWORD = "database-password-81c4";
const BYTES = { base64: "AP+A" };
let app, postgres, mariadb, folder;
/** For each connection, a tool that runs one statement. */
const [read, write] = [{}, {}];

const querier = (mode, connection, definition) =>
  functionTool(app, [`sql:${mode}:${connection}`], `(...args) => sql("${connection}", ...args)`, definition);

before(async () => {
  app = await App.start();
  [postgres, mariadb] = await Promise.all([startPostgres(app), startMariaDb(app, PASSWORD)]);
  folder = await app.makeFolder("databases");
  await postgres.query(`CREATE ROLE clerk LOGIN PASSWORD '${PASSWORD}'; CREATE DATABASE shop OWNER clerk`);
  const urls = {
    POSTGRES: `postgres://clerk:${PASSWORD}@127.0.0.1:${postgres.port}/shop`,
    MARIADB: mariadb.url,
    SQLITE: `sqlite://${folder}/shop.db`,
  };
  for (const [connection, url] of Object.entries(urls)) {
    await setSecret(app, connection, url);
    [read[connection], write[connection]] = [await querier("read", connection), await querier("write", connection)];
    await write[connection]("CREATE TABLE fruit (id INTEGER PRIMARY KEY, name VARCHAR(80))");
    await write[connection]("INSERT INTO fruit VALUES (1, 'apple'), (2, 'pear')");
  }
});
after(() => app.stop());

const FRUIT = [
  { id: 1, name: "apple" },
  { id: 2, name: "pear" },
];
const allFruit = (connection) => read[connection]("SELECT * FROM fruit ORDER BY id");
const COUNTING = {
  POSTGRES: (rows) => `SELECT generate_series(1, ${rows}) AS n`,
  MARIADB: (rows) => `SELECT seq AS n FROM seq_1_to_${rows}`,
  SQLITE: (rows) => `WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT ${rows}) SELECT n FROM c`,
};

for (const connection of ["POSTGRES", "MARIADB", "SQLITE"]) {
  const mark = connection === "POSTGRES" ? "$1" : "?";

  describe(`every database: ${connection}`, () => {
    test("a parameter is data, never SQL", async () => {
      const byName = `SELECT id FROM fruit WHERE name = ${mark}`;
      assert.deepEqual(await read[connection](byName, ["pear"]), [{ id: 2 }]);
      assert.deepEqual(await read[connection](byName, ["' OR '1'='1"]), []);
    });

    test("too few or too many parameters are an error", async () => {
      for (const params of [[], [1, 2]]) {
        assert.match(await read[connection].fails(`SELECT id FROM fruit WHERE id = ${mark}`, params), /parameter/i);
      }
    });

    test("a transaction commits, rolls back, and is undone if the run leaves it open", async () => {
      const script = await functionTool(app, [`sql:write:${connection}`], async (name, statements) => {
        const counts = [];
        for (const statement of statements) counts.push((await sql(name, statement)).rowCount);
        return counts;
      });
      await write[connection]("CREATE TABLE ledger (n INTEGER)");
      const insert = (values) => `INSERT INTO ledger VALUES ${values}`;
      assert.deepEqual(await script(connection, ["BEGIN", insert("(1), (2)"), "COMMIT"]), [0, 2, 0]);
      await script(connection, ["BEGIN", insert("(3)"), "ROLLBACK"]);
      await script(connection, ["BEGIN", insert("(4)")]);
      assert.deepEqual(await script(connection, ["UPDATE ledger SET n = n * 10"]), [2]);
      assert.deepEqual(await read[connection]("SELECT n FROM ledger ORDER BY n"), [{ n: 10 }, { n: 20 }]);
    });

    test("a failed statement gives the database's message, and the connection goes on working", async () => {
      const recover = await functionTool(app, [`sql:read:${connection}`], async (name) => [
        await sql(name, "SELECT * FROM vegetables").catch((error) => error.message),
        await sql(name, "SELECT count(*) AS n FROM fruit"),
      ]);
      const [message, rows] = await recover(connection);
      assert.match(message, /vegetables/);
      assert.deepEqual(rows, [{ n: 2 }]);
    });

    test("read mode changes nothing, however the statement is dressed", async () => {
      for (const statement of ["DELETE FROM fruit", "DROP TABLE fruit", "/* select */ DELETE FROM fruit", "COMMIT"]) {
        assert.match(await read[connection].fails(statement), new RegExp(`"sql:write:${connection}"`), statement);
      }
      await read[connection].fails("SELECT 1; DELETE FROM fruit");
      await read[connection].fails("SELECT 1; COMMIT; DELETE FROM fruit");
      await read[connection].fails("WITH one AS (SELECT 1) DELETE FROM fruit");
      assert.deepEqual(await allFruit(connection), FRUIT);
    });

    test("100,000 rows come back, and one more is refused by name", async () => {
      const work = async (name, text) => (await sql(name, text)).length;
      const count = await functionTool(app, [`sql:read:${connection}`], work, { timeout_ms: 60_000 });
      assert.equal(await count(connection, COUNTING[connection](100_000)), 100_000);
      assert.match(await count.fails(connection, COUNTING[connection](100_001)), /over the limit of 100000 rows/);
    });

    test("two columns of one name are refused, so that neither is lost", async () => {
      assert.match(await read[connection].fails("SELECT 1 AS a, 2 AS a"), /Two columns are named a/);
    });
  });
}

/** Stores each `[type, sent, expected = sent]` as a parameter, and reads it back. Null too. */
async function assertRoundTrips(connection, cases) {
  const marks = cases.map((_, index) => (connection === "POSTGRES" ? `$${index + 1}` : "?"));
  await write[connection](`CREATE TABLE kinds (${cases.map(([type], index) => `c${index} ${type}`)})`);
  for (const row of [cases.map(([, sent]) => sent), cases.map(() => null)]) {
    await write[connection](`INSERT INTO kinds VALUES (${marks})`, row);
  }
  const rows = await read[connection]("SELECT * FROM kinds");
  assert.deepEqual(rows.map(Object.values), [
    cases.map(([, sent, expected = sent]) => expected),
    cases.map(() => null),
  ]);
}

async function assertEndsWithItsRun(connection, statement, countRunning) {
  const tool = await querier("read", connection, { timeout_ms: 1000 });
  assert.match(await tool.fails(statement), /timed out|timeout|max_statement_time/);
  await eventually(async () => assert.equal(await countRunning(), "0"));
}

describe("PostgreSQL", () => {
  test("values keep their types both ways", async () => {
    await write.POSTGRES("CREATE TYPE mood AS ENUM ('calm', 'cross')");
    await assertRoundTrips("POSTGRES", [
      ["boolean", true],
      ["smallint", -7],
      ["bigint", 42],
      ["bigint", "9007199254740993"],
      ["real", 0.1],
      ["double precision", 1.5e300],
      ["numeric(12, 2)", 19.9, "19.90"],
      ["text", "naïve 🍐"],
      ["char(2)", "ab"],
      ["bytea", BYTES],
      ["uuid", "0b0e8a52-6c1d-4f0e-9d53-3f6f1c2a7e11"],
      ["date", "2026-02-28"],
      ["time", "23:59:01"],
      ["timestamp", "2026-02-28 10:00:00", "2026-02-28T10:00:00"],
      ["timestamptz", "2026-02-28T10:00:00+02:00", "2026-02-28T08:00:00Z"],
      ["jsonb", { a: [1, null] }],
      ["json", { b: "c" }],
      ["integer[]", [1, null, 3]],
      ["text[]", ["a", "b,c"]],
      ["mood", "calm"],
    ]);
  });

  test("Date, BigInt and bytes work as parameters", async () => {
    const tool = await functionTool(app, ["sql:read:POSTGRES"], () =>
      sql("POSTGRES", "SELECT $1::timestamptz AS at, $2::bigint AS big, $3::bytea AS bytes", [
        new Date(0),
        2n ** 62n,
        Buffer.from([0, 255, 128]),
      ]),
    );
    assert.deepEqual(await tool(), [{ at: "1970-01-01T00:00:00Z", big: "4611686018427387904", bytes: BYTES }]);
  });

  test("an interval and a list work as parameters", async () => {
    assert.deepEqual(await read.POSTGRES("SELECT name FROM fruit WHERE id = ANY($1)", [[2, 3]]), [{ name: "pear" }]);
    const earlier = await read.POSTGRES("SELECT timestamp '2026-01-08' - $1::interval AS at", ["7 days"]);
    assert.deepEqual(earlier, [{ at: "2026-01-01T00:00:00" }]);
  });

  test("a value that cannot be read says to cast it", async () => {
    for (const value of ["point(1, 2)", "'infinity'::date"]) {
      assert.match(await read.POSTGRES.fails(`SELECT ${value} AS odd`), /column odd cannot be read.*Cast it to text/);
    }
  });

  test("read mode stops writes that are inside a query", async () => {
    await write.POSTGRES("CREATE SEQUENCE counter");
    await write.POSTGRES("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM fruit'");
    for (const statement of [
      "WITH gone AS (DELETE FROM fruit RETURNING id) SELECT * FROM gone",
      "EXPLAIN ANALYZE DELETE FROM fruit",
      "SELECT * INTO copied FROM fruit",
      "SELECT nextval('counter')",
      "SELECT wipe()",
      "SELECT set_config('transaction_read_only', 'off', false), wipe()",
    ]) {
      assert.match(await read.POSTGRES.fails(statement), /read-only|read-write mode/, statement);
    }
    assert.deepEqual(await allFruit("POSTGRES"), FRUIT);
  });

  test("an endless query ends with its run", async () => {
    const running = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT pg_sleep%' AND state = 'active'";
    await assertEndsWithItsRun("POSTGRES", "SELECT pg_sleep(600)", () => postgres.query(running));
  });
});

describe("MariaDB", () => {
  test("values keep their types both ways", async () => {
    await assertRoundTrips("MARIADB", [
      ["BOOLEAN", true, 1],
      ["SMALLINT", -7],
      ["BIGINT", "-9007199254740993"],
      ["BIGINT UNSIGNED", "18446744073709551615"],
      ["FLOAT", 0.1],
      ["DOUBLE", 1.5e300],
      ["DECIMAL(12, 2)", 19.9, "19.90"],
      ["TEXT", "naïve 🍐"],
      ["VARCHAR(9) COLLATE utf8mb4_bin", "exact"],
      ["BLOB", BYTES],
      ["DATE", "2026-02-28"],
      ["TIME", "09:05:01"],
      ["YEAR", 2026],
      ["DATETIME", "2026-02-28 10:00:00", "2026-02-28T10:00:00"],
      ["TIMESTAMP NULL", "2026-02-28 10:00:00", "2026-02-28T10:00:00Z"],
      ["ENUM('calm', 'cross')", "calm"],
      // MariaDB's JSON is a kind of text.
      ["JSON", { a: 1 }, '{"a":1}'],
    ]);
  });

  test("a Date works as a parameter", async () => {
    await write.MARIADB("CREATE TABLE visits (at DATETIME)");
    const visit = await functionTool(app, ["sql:write:MARIADB"], async () => {
      await sql("MARIADB", "INSERT INTO visits VALUES (?)", [new Date("2026-02-28T10:00:00Z")]);
      return await sql("MARIADB", "SELECT at FROM visits");
    });
    assert.deepEqual(await visit(), [{ at: "2026-02-28T10:00:00" }]);
  });

  test("read mode stops functions that write, and queries that write files", async () => {
    await mariadb.query("DELIMITER //\nCREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM fruit; RETURN 1; END//");
    assert.match(await read.MARIADB.fails("SELECT wipe()"), /READ ONLY/);
    const file = join(mariadb.folder, "dump");
    for (const into of [`INTO OUTFILE '${file}'`, `INTO/**/DUMPFILE '${file}'`, `/*! INTO OUTFILE '${file}' */`]) {
      assert.match(await read.MARIADB.fails(`SELECT 1 ${into}`), /"sql:write:MARIADB"/, into);
    }
    assert.equal(existsSync(file), false);
    assert.deepEqual(await allFruit("MARIADB"), FRUIT);
  });

  test("an endless query ends with its run", async () => {
    const running = "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'SELECT sleep%'";
    await assertEndsWithItsRun("MARIADB", "SELECT sleep(1) FROM seq_1_to_600", () => mariadb.query(running));
  });

  test("a URL that names a Unix socket is refused", async () => {
    await setSecret(app, "BY_SOCKET", `${mariadb.url}?socket=${mariadb.socket}`);
    assert.match(await (await querier("read", "BY_SOCKET")).fails("SELECT 1"), /Unix sockets are not used/);
  });
});

describe("SQLite", () => {
  test("values keep their types both ways", async () => {
    await assertRoundTrips("SQLITE", [
      ["BOOLEAN", true, 1],
      ["INTEGER", -7],
      ["INTEGER", "9007199254740993"],
      ["INTEGER", "not a number"],
      ["REAL", 0.1],
      ["TEXT", "naïve 🍐"],
      ["DATETIME", "2026-02-28 10:00:00"],
      ["TEXT", { a: 1 }, '{"a":1}'],
      ["BLOB", BYTES],
    ]);
  });

  test("a connection reaches its one file, in write mode too", async () => {
    const other = join(folder, "other.db");
    for (const statement of [
      `ATTACH '${other}' AS other`,
      `SELECT 1; ATTACH '${other}' AS other`,
      `VACUUM INTO '${other}'`,
      `PRAGMA temp_store_directory = '${folder}'`,
      "PRAGMA writable_schema = ON",
    ]) {
      assert.match(await write.SQLITE.fails(statement), /reaches its one file/, statement);
    }
    assert.match(await write.SQLITE.fails(`SELECT load_extension('${other}')`), /one file|no such function/);
    assert.equal(existsSync(other), false);
  });

  test("read mode describes tables, sets nothing, and makes no file", async () => {
    const columns = await read.SQLITE("PRAGMA table_info(fruit)");
    assert.deepEqual(
      columns.map(({ name }) => name),
      ["id", "name"],
    );
    assert.match(await read.SQLITE.fails("PRAGMA user_version = 7"), /readonly/);
    await setSecret(app, "MISSING_FILE", `sqlite://${folder}/missing.db?mode=rwc`);
    assert.match(await (await querier("read", "MISSING_FILE")).fails("SELECT 1"), /unable to open/);
    assert.equal(existsSync(join(folder, "missing.db")), false);
  });

  test("an endless query ends with its run, and gives up its lock", async () => {
    const endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM fruit, c";
    assert.match(await (await querier("read", "SQLITE", { timeout_ms: 1000 })).fails(endless), /timed out/);
    assert.deepEqual(await eventually(() => write.SQLITE("CREATE TABLE afterwards (n INTEGER)")), []);
  });
});

describe("connections", () => {
  test("a grant covers only the connection that it names", async () => {
    const tool = await functionTool(app, ["sql:write:SQLITE"], () => sql("POSTGRES", "SELECT 1"));
    assert.match(await tool.fails(), /needs the capability "sql:read:POSTGRES"/);
  });

  test("neither the tool nor the agent sees the URL", async () => {
    const peek = await functionTool(app, ["sql:read:POSTGRES"], (method, name) => secrets[method](name));
    assert.match(await peek.fails("get", "POSTGRES"), /may not read the secret POSTGRES/);
    assert.match(await peek.fails("handle", "POSTGRES"), /may not use the secret POSTGRES/);
    const source = JSON.stringify(await app.agent.act("find", "get_tool_source", { name: peek.toolName }));
    assert.doesNotMatch(source, /clerk|127\.0\.0\.1/);

    await setSecret(app, "WRONG_LOGIN", mariadb.url.replace(PASSWORD, "wrong-password-22e7"));
    const message = await (await querier("read", "WRONG_LOGIN")).fails("SELECT 1");
    assert.match(message, /Access denied/);
    assert.doesNotMatch(message, /wrong-password|mysql:/);
  });

  test("a new password needs no approval, and a new target does", async () => {
    const url = (password, database) => `postgres://clerk:${password}@127.0.0.1:${postgres.port}/${database}`;
    await setSecret(app, "MOVING", url("first-password", "shop"));
    const tool = await querier("read", "MOVING");
    const where = "SELECT current_database() AS name";
    await setSecret(app, "MOVING", url("second-password", "shop"));
    assert.deepEqual(await tool(where), [{ name: "shop" }]);

    await setSecret(app, "MOVING", url("second-password", "postgres"));
    assert.match(await tool.fails(where), /changed after this version was approved/);
    assert.equal((await app.agent.act("tool", "update_tool", { name: tool.toolName })).status, "needs_approval");
    assert.match(await tool.fails(where), /changed after this version was approved/);
    await app.approve(tool.toolName);
    assert.deepEqual(await tool(where), [{ name: "postgres" }]);
  });

  test("Architect's own SQLite file is refused under any name", async () => {
    const own = join(
      app.dataDir,
      (await readdir(app.dataDir)).find((name) => name.endsWith(".db")),
    );
    await symlink(own, join(folder, "soft.db"));
    await link(own, join(folder, "hard.db"));
    for (const [index, path] of [own, join(folder, "soft.db"), join(folder, "hard.db")].entries()) {
      await setSecret(app, `OWN_${index}`, `sqlite://${path}`);
      assert.match(await (await querier("read", `OWN_${index}`)).fails("SELECT 1"), /files of Architect/, path);
    }
  });

  test("Architect's own PostgreSQL server is refused under any name", async (t) => {
    const hosted = await App.start({ ARCHITECT_DATABASE_URL: postgres.url });
    t.after(() => hosted.stop());
    for (const host of ["127.0.0.1", "localhost"]) {
      await setSecret(hosted, "OWN", `postgres://postgres@${host}:${postgres.port}/postgres`);
      const tool = await functionTool(hosted, ["sql:read:OWN"], () => sql("OWN", "SELECT 1"));
      assert.match(await tool.fails(), /one of Architect's own services/, host);
    }
  });
});
