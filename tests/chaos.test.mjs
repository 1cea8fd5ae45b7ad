// A cluster under load loses each of its parts in turn, and is then replaced part by part.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Cluster } from "./support/cluster.mjs";
import { Load, TICK } from "./support/load.mjs";
import { settledRuns } from "./support/stores.mjs";
import { inLanes } from "./support/system.mjs";

let cluster, load, stopCluster;
before(async () => {
  cluster = await Cluster.start({ onStop: (stop) => (stopCluster = stop) });
  load = await Load.prepare(cluster);
});
after(async () => {
  await load?.stop();
  await stopCluster();
});

const show = ({ kind, key, reply, error }) => `${kind} ${key}: ${error?.cause ?? error ?? JSON.stringify(reply)}`;
const assertNone = (attempts) => assert.deepEqual(attempts.map(show), []);

/** Ends the load, and gives every run by its id once none is queued or going. */
async function settle() {
  await load.stop();
  await cluster.act("pause_schedule", { id: load.schedule.id });
  const runs = await settledRuns({ human: (...args) => cluster.act(...args) }, {}, 120_000);
  return new Map(runs.map((run) => [run.id, run]));
}

describe("a rolling restart", () => {
  test("of every service fails no call, delivery or queued run, and repeats none", async (t) => {
    load.start();
    const old = [...cluster.inRotation];
    for (const service of old) {
      await load.untilServing();
      await cluster.replace(service);
    }
    await load.untilServing();
    const runs = await settle();

    t.diagnostic(`${load.attempts.length} requests`);
    assertNone(load.attempts.filter((attempt) => !attempt.isAcknowledged));
    assertNone(load.attempts.filter(({ kind, key }) => kind !== "write" && load.marksOf(key).length !== 1));
    assert.deepEqual(
      [...runs.values()].filter((run) => run.status !== "succeeded"),
      [],
    );
  });
});

describe("faults", () => {
  let runs;

  test("service resumes after each", async (t) => {
    await cluster.act("resume_schedule", { id: load.schedule.id });
    load.start();
    for (const [what, fault] of Object.entries(cluster.faults)) {
      t.diagnostic(`Resumed ${await load.survive(fault)} ms after ${what}`);
    }
    for (const service of cluster.inRotation) await service.untilReady();
    runs = await settle();
    const failed = load.attempts.filter((attempt) => !attempt.isAcknowledged);
    t.diagnostic(`${failed.length} of ${load.attempts.length} requests failed`);
    assert.equal(cluster.inRotation.filter(({ child }) => child.exitCode === null).length, 7);
  });

  test("every caller got its result or a clear error, unless the process that it was talking to was killed", () => {
    const isClear = ({ reply: { status, body } }) =>
      /^(Outcome unknown|No sandbox runner|No gateway|The database)|did not run|[Tt]ry again/.test(
        body.failure?.message ?? body.error,
      ) && [200, 500, 502, 503].includes(status);
    assertNone(load.attempts.filter(({ error, service }) => error && !service.wasKilled));
    assertNone(load.attempts.filter((attempt) => attempt.reply && !attempt.isAcknowledged && !isClear(attempt)));
  });

  test("no run executed twice", () => {
    assertNone(load.attempts.filter(({ key }) => load.marksOf(key).length > 1));
    const ticks = [...runs.values()].filter((run) => run.trigger === "schedule");
    assert.equal(new Set(ticks.map((run) => run.due_at)).size, ticks.length);
    assert.ok(load.marksOf(TICK).length <= ticks.length);
  });

  test("every result came from an execution, and a run that is said not to have run did not", () => {
    const answered = load.attempts.filter(({ kind, reply }) => ["call", "webhook"].includes(kind) && reply);
    const isTrue = ({ key, reply, isAcknowledged }) =>
      isAcknowledged
        ? reply.body.result === key && load.marks.has(key)
        : !(/did not run/.test(JSON.stringify(reply.body)) && load.marks.has(key));
    assertNone(answered.filter((attempt) => !isTrue(attempt)));
  });

  test("every queued run that was acknowledged ran, or says that its outcome is unknown", (t) => {
    const queued = load.attempts.filter((attempt) => attempt.isQueued && attempt.isAcknowledged);
    const runOf = ({ reply }) => runs.get(reply.body.run_id);
    const others = queued.filter((attempt) => !(runOf(attempt)?.status === "succeeded" && load.marks.has(attempt.key)));
    t.diagnostic(`${others.length} of ${queued.length} have an unknown outcome`);
    assert.deepEqual(
      others.map(runOf).filter((run) => run?.status !== "outcome_unknown"),
      [],
    );
  });

  test("every write that was acknowledged is there", async () => {
    const writes = load.attempts.filter((attempt) => attempt.kind === "write" && attempt.isAcknowledged);
    await inLanes(writes.length, 4, async (index) => {
      const { key } = writes[index];
      assert.equal(await cluster.act("get_memory", { key }), key);
    });
  });
});
