// Tools that run by the clock: each due time has one record, whatever is down or killed meanwhile.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { App } from "./support/app.mjs";
import { serveRunner, useNatsAndPostgres } from "./support/servers.mjs";
import { endedRun, listRuns, settledRuns, spawnRole, startOn, STORES } from "./support/stores.mjs";
import { eventually, inLanes, loopbackServer } from "./support/system.mjs";

const EACH_SECOND = "* * * * * *";
const LEAP_DAY = "0 0 29 2 *";
const NEW_YORK = "America/New_York";

/** Each is a cron expression, a zone, a moment, and the times that follow it. */
const PREVIEWS = {
  "weekdays skip the weekend": ["0 7 * * 1-5", "Asia/Taipei", "2026-05-09T12:00+08:00", ["2026-05-11T07:00+08:00"]],
  "0 is Sunday": ["0 7 * * 0", "UTC", "2026-05-09T12:00Z", ["2026-05-10T07:00Z"]],
  "7 is Sunday": ["0 7 * * 7", "UTC", "2026-05-09T12:00Z", ["2026-05-10T07:00Z"]],
  "either day field is enough": ["0 0 13 * 5", "UTC", "2026-05-09T12:00Z", ["2026-05-13T00:00Z", "2026-05-15T00:00Z"]],
  "six fields start with seconds": ["15 0 * * * *", "UTC", "2026-01-01T00:00Z", ["2026-01-01T00:00:15Z"]],
  "a zone may be off by 45 minutes": ["0 9 * * *", "Asia/Kathmandu", "2026-01-01T00:00Z", ["2026-01-01T03:15Z"]],
  "@daily follows the clock change": [
    "@daily",
    NEW_YORK,
    "2026-03-07T12:00Z",
    ["2026-03-08T05:00Z", "2026-03-09T04:00Z"],
  ],
  "a time in the repeated hour comes once": [
    "30 1 * * *",
    NEW_YORK,
    "2026-11-01T00:00Z",
    ["2026-11-01T05:30Z", "2026-11-02T06:30Z"],
  ],
  "a time in the skipped hour comes once": [
    "30 2 * * *",
    NEW_YORK,
    "2026-03-08T00:00Z",
    ["2026-03-08T07:00Z", "2026-03-09T06:30Z"],
  ],
  "an interval goes on through the repeated hour": [
    "*/15 * * * *",
    NEW_YORK,
    "2026-11-01T05:30Z",
    ["05:45", "06:00", "06:15", "06:30", "06:45", "07:00", "07:15"].map((time) => `2026-11-01T${time}Z`),
  ],
};

const runsOf = (app, { id }) => listRuns(app, { source: id });

const listed = async (app, { id }) => (await app.human("list_schedules")).schedules.find((each) => each.id === id);

/** Waits for `count` runs with this status, and gives all that have it. */
const untilRuns = (app, schedule, status, count = 1) =>
  eventually(async () => {
    const runs = await runsOf(app, schedule);
    const matching = runs.filter((run) => run.status === status);
    assert.ok(matching.length >= count, `The runs are: ${runs.map((run) => `${run.status} ${run.preview}`)}`);
    return matching;
  });

describe("schedules", { concurrency: true }, () => {
  let app;
  before(async () => (app = await startOn("SQLite")));
  after(() => app.stop());

  const automate = (action, args) => app.agent.act("automate", action, args);
  const refusal = (action, args) => app.agent.refusal("automate", action, args);
  const schedule = async (args, tool = { code: "return params" }) =>
    automate("create_schedule", { tool_name: await app.install(tool), ...args });

  /** Waits until the scheduler has claimed a time that is still to come. */
  async function letTimesPass() {
    const witness = await schedule({ cron: EACH_SECOND, overlap: "allow" });
    await untilRuns(app, witness, "succeeded", 2);
    await automate("delete_schedule", { id: witness.id });
  }

  /** A schedule whose runs wait until `release` is called. */
  async function blockedSchedule(args) {
    const { promise, resolve: release } = Promise.withResolvers();
    const api = await loopbackServer(app, () => promise.then(() => ({})));
    const tool = {
      code: `await fetch("${api.url}/"); return 1`,
      capabilities: [`net:${api.host}`],
      timeout_ms: 90_000,
    };
    return { api, release, made: await schedule({ cron: EACH_SECOND, ...args }, tool) };
  }

  for (const [what, [cron, timezone, from, expected]] of Object.entries(PREVIEWS)) {
    test(`preview: ${what}`, async () => {
      const times = expected.map((time) => new Date(time).toISOString());
      const args = { cron, timezone, from: new Date(from).toISOString(), count: times.length };
      assert.deepEqual(await automate("preview_schedule", args), { timezone, times });
    });
  }

  test("a schedule runs its tool at each time, with its params, as its creator", async () => {
    const made = await schedule({ cron: EACH_SECOND, params: { n: 7 }, overlap: "allow" });
    await untilRuns(app, made, "succeeded", 3);
    await automate("pause_schedule", { id: made.id });
    const runs = (await runsOf(app, made)).toSorted((a, b) => a.due_at.localeCompare(b.due_at)).slice(0, 3);
    assert.deepEqual(
      runs.map((run) => Date.parse(run.due_at) - Date.parse(made.next_run)),
      [0, 1000, 2000],
    );
    const { trigger, actor, params, result, preview } = await endedRun(app, runs[0].id);
    assert.deepEqual(
      { trigger, actor, params, result, preview },
      { trigger: "schedule", actor: "stdio:test-client", params: { n: 7 }, result: { n: 7 }, preview: '{"n":7}' },
    );
    assert.equal((await listed(app, made)).last_run.source, made.id);
  });

  test("a new schedule states its policies, and its next time in its own zone", async () => {
    const made = await schedule({ cron: LEAP_DAY, timezone: "Asia/Tokyo" });
    assert.deepEqual([made.missed, made.overlap, made.enabled], ["catch_up", "skip", true]);
    assert.match(made.next_run, /-02-28T15:00:00/);
    assert.deepEqual(await listed(app, made), made);
    const moved = await automate("update_schedule", { id: made.id, timezone: NEW_YORK });
    assert.match(moved.next_run, /-02-29T05:00:00/);
    assert.deepEqual(await listed(app, made), moved);
  });

  test("what could never run is refused when it is made", async () => {
    const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const good = { tool_name: await app.install({ code: "return 1", schema }), cron: LEAP_DAY, params: { n: 1 } };
    for (const [change, message] of [
      [{ cron: "every day" }, /not a cron expression/],
      [{ cron: "61 * * * *" }, /not a cron expression/],
      [{ cron: "0 0 30 2 *" }, /never comes/],
      [{ timezone: "Mars/Olympus" }, /not an IANA time zone/],
      [{ params: {} }, /Invalid params/],
      [{ tool_name: "no_such_tool" }, /no_such_tool/],
      [{ pipeline: "as_well" }, /either tool_name or pipeline/],
    ]) {
      assert.match(await refusal("create_schedule", { ...good, ...change }), message);
    }
    const { schedules } = await automate("list_schedules");
    assert.ok(!schedules.some((each) => each.tool_name === good.tool_name));
  });

  test("a paused schedule does not fire, and when resumed does not make up for it", async () => {
    const made = await schedule({ cron: EACH_SECOND });
    await untilRuns(app, made, "succeeded");
    const paused = await automate("pause_schedule", { id: made.id });
    assert.deepEqual([paused.enabled, paused.next_run], [false, undefined]);
    const count = (await runsOf(app, made)).length;
    await letTimesPass();
    assert.equal((await runsOf(app, made)).length, count);

    const { next_run } = await automate("resume_schedule", { id: made.id });
    await eventually(async () => assert.ok((await runsOf(app, made)).length > count));
    await automate("pause_schedule", { id: made.id });
    const times = (await runsOf(app, made)).slice(count).map((run) => run.due_at);
    assert.equal(times.toSorted()[0], next_run);
  });

  test("an edit takes effect at the next time, and a deleted schedule stops but keeps its runs", async () => {
    const made = await schedule({ cron: LEAP_DAY, params: { edition: 1 } });
    await automate("update_schedule", { id: made.id, cron: EACH_SECOND, params: { edition: 2 } });
    assert.equal((await untilRuns(app, made, "succeeded"))[0].preview, '{"edition":2}');

    await automate("delete_schedule", { id: made.id });
    const count = (await runsOf(app, made)).length;
    await letTimesPass();
    assert.ok(count > 0);
    assert.equal((await runsOf(app, made)).length, count);
    assert.match(await refusal("resume_schedule", { id: made.id }), /no schedule with that id/);
  });

  test("run now makes one run and leaves the next time alone", async () => {
    const made = await schedule({ cron: LEAP_DAY, params: { n: 1 } });
    const { run_id, status } = await automate("run_schedule", { id: made.id });
    assert.equal(status, "queued");
    assert.deepEqual((await endedRun(app, run_id)).result, { n: 1 });
    const { next_run, last_run } = await listed(app, made);
    assert.deepEqual([next_run, last_run.id, (await runsOf(app, made)).length], [made.next_run, run_id, 1]);
  });

  test("times that come while the last run is going are recorded as skipped, until it ends", async () => {
    const { api, release, made } = await blockedSchedule();
    const skipped = await untilRuns(app, made, "skipped", 2);
    assert.match(skipped[0].preview, /the last run had not ended/);
    await eventually(() => assert.equal(api.requests.length, 1));
    release();
    await untilRuns(app, made, "succeeded", 2);
    await automate("delete_schedule", { id: made.id });
  });

  test("runs go side by side where overlap is allowed", async () => {
    const { api, release, made } = await blockedSchedule({ overlap: "allow" });
    await eventually(() => assert.ok(api.requests.length >= 2));
    await automate("delete_schedule", { id: made.id });
    release();
    const { length } = await runsOf(app, made);
    await untilRuns(app, made, "succeeded", length);
  });

  test("a schedule can run a pipeline", async () => {
    const tool = await app.install({ code: "return params.n * 2" });
    const steps = ["$input.n", "$prev.result"].map((n) => ({ tool, params: { n } }));
    await app.agent.act("run", "create_pipeline", { name: "twice", description: "Doubles twice", steps });
    const { id } = await automate("create_schedule", { pipeline: "twice", cron: EACH_SECOND, params: { n: 3 } });
    assert.equal((await untilRuns(app, { id }, "succeeded"))[0].preview, "12");
    await automate("delete_schedule", { id });
  });

  test("a schedule whose tool is deleted says so, and its runs fail on record", async () => {
    const made = await schedule({ cron: LEAP_DAY });
    await app.agent.act("tool", "delete_tool", { name: made.tool_name });
    assert.match((await listed(app, made)).warning, /has been deleted/);
    const run = await endedRun(app, (await automate("run_schedule", { id: made.id })).run_id);
    assert.equal(run.status, "failed");
    assert.ok(run.failure.message.includes(made.tool_name), run.failure.message);
  });

  test("revoking a token pauses its schedules", async () => {
    const args = { tool_name: await app.install({ code: "return 1" }), cron: LEAP_DAY };
    const { token } = await app.human("create_token", { role: "agent", name: "leaver" });
    const { body: made } = await app.post(token, "create_schedule", args);
    await app.human("revoke_token", { name: "leaver" });
    const { enabled, next_run } = await listed(app, made);
    assert.deepEqual([made.enabled, enabled, next_run ?? null], [true, false, null]);
  });
});

describe("times that passed while nothing was up", { concurrency: true }, () => {
  for (const store of STORES) {
    test(`give one run or one skipped record, and the next time fires, on ${store}`, async (t) => {
      const app = await startOn(store);
      t.after(() => app.stop());
      const tool_name = await app.install({ code: "return 1" });
      const create = (args) => app.agent.act("automate", "create_schedule", { tool_name, timezone: "UTC", ...args });
      const caughtUp = await create({ cron: LEAP_DAY });
      const skipping = await create({ cron: LEAP_DAY, missed: "skip" });
      const frequent = await create({ cron: EACH_SECOND, missed: "skip" });
      const justNow = new Date(Math.floor(Date.now() / 1000) * 1000);
      const daily = `${justNow.getUTCSeconds()} ${justNow.getUTCMinutes()} ${justNow.getUTCHours()} * * *`;
      const barelyLate = await create({ cron: daily, missed: "skip" });

      await app.agent.client.close();
      const longAgo = "2016-02-29T00:00:00.000Z";
      await app.runSql(`UPDATE entries SET due_at = ${Date.parse(longAgo)} WHERE due_at IS NOT NULL;`);
      const restartedAt = new Date().toISOString();
      app.agent = await app.connectStdio();
      await app.untilListening();

      for (const made of [caughtUp, barelyLate]) await untilRuns(app, made, "succeeded");
      await eventually(async () => {
        const runs = await runsOf(app, frequent);
        assert.ok(runs.some((run) => run.status === "succeeded" && run.due_at > restartedAt));
      });
      const history = async (made) => (await runsOf(app, made)).map((run) => [run.status, run.due_at]);
      assert.deepEqual(await history(caughtUp), [["succeeded", longAgo]]);
      assert.deepEqual(await history(skipping), [["skipped", longAgo]]);
      assert.deepEqual((await history(barelyLate)).toSorted(), [
        ["skipped", longAgo],
        ["succeeded", justNow.toISOString()],
      ]);
      for (const made of [caughtUp, skipping]) assert.equal((await listed(app, made)).next_run, made.next_run);
    });
  }
});

test("with three schedulers killed at random, every due time of 200 schedules has exactly one run", async (t) => {
  const [SCHEDULES, KILLS_A_ROUND] = [200, 4];
  const app = await App.create();
  t.after(() => app.stop());
  await useNatsAndPostgres(app);
  await Promise.all([app.serve("gateway"), serveRunner(app)]);
  await app.human("create_tool", { name: "tick", description: "Ticks", code: "return 1" });
  // Three times a minute, starting soon, so that a slow machine is not buried in runs.
  const seconds = [5, 7, 9].map((ahead) => (new Date().getUTCSeconds() + ahead) % 60);
  const timeAfter = (time) => {
    const next = time - (time % 1000) + 1000;
    return seconds.includes(new Date(next).getUTCSeconds()) ? next : timeAfter(next);
  };
  const replicas = Array.from({ length: 3 }, () => spawnRole(app, "scheduler"));
  const schedules = [];
  await inLanes(SCHEDULES, 8, async () =>
    schedules.push(
      await app.human("create_schedule", { tool_name: "tick", cron: `${seconds} * * * * *`, overlap: "allow" }),
    ),
  );

  let end = Date.now();
  for (let round = 0; round < seconds.length; round++) {
    // Claims are made just after a due time, so that is when a kill can do harm.
    end = timeAfter(end);
    await sleep(Math.max(0, end - Date.now()));
    for (let kill = 0; kill < KILLS_A_ROUND; kill++) {
      await sleep(randomInt(100));
      const victim = randomInt(replicas.length);
      await replicas[victim].stop("SIGKILL");
      replicas[victim] = spawnRole(app, "scheduler");
    }
  }
  await eventually(async () => {
    const { schedules: now } = await app.human("list_schedules", { limit: SCHEDULES });
    assert.ok(now.every((each) => Date.parse(each.next_run) > end));
  });
  await Promise.all(replicas.map((replica) => replica.stop("SIGKILL")));

  const runs = (await settledRuns(app, { tool_name: "tick" }, 90_000)).filter((run) => Date.parse(run.due_at) <= end);
  for (const { id, next_run } of schedules) {
    const expected = [];
    for (let time = Date.parse(next_run); time <= end; time = timeAfter(time))
      expected.push(new Date(time).toISOString());
    assert.ok(expected.length >= seconds.length);
    const times = runs.filter((run) => run.source === id).map((run) => run.due_at);
    assert.deepEqual(times.toSorted(), expected);
  }
  assert.deepEqual(
    runs.filter((run) => run.status !== "succeeded"),
    [],
  );
  t.diagnostic(`${runs.length} due times`);
});
