// Steady work of every kind for a cluster, with a ledger outside it in which each execution leaves its mark.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, loopbackServer } from "./system.mjs";

const PACE_MS = 100;
const IN_FLIGHT_OF_EACH_KIND = 8;
/** Long enough that a fault usually meets runs that are going. */
const LEDGER_DELAY_MS = 100;
/** So that requests also arrive while a part is down. */
const OUTAGE_MS = 1000;
export const TICK = "tick";

const runTool = (more) => (load, gateway, key) =>
  gateway.post(load.cluster.token, "run_tool", { name: "mark", params: { key }, ...more });

/** Who takes each kind of request, how it is sent, and whether the answer says that it is done or safely queued. */
const KINDS = {
  call: { role: "gateway", send: runTool(), isAcknowledged: ({ body }) => body.status === "succeeded" },
  background: {
    role: "gateway",
    isQueued: true,
    send: runTool({ background: true }),
    isAcknowledged: ({ body }) => body.status === "queued",
  },
  write: {
    role: "gateway",
    send: (load, gateway, key) => gateway.post(load.cluster.token, "set_memory", { key, value: key }),
    isAcknowledged: ({ status }) => status === 200,
  },
  webhook: {
    role: "webhook",
    send: (load, service, key) => service.deliver(load.webhooks.result, { key }),
    isAcknowledged: ({ status }) => status === 200,
  },
  "queued webhook": {
    role: "webhook",
    isQueued: true,
    send: (load, service, key) => service.deliver(load.webhooks.queued, { key }),
    isAcknowledged: ({ status }) => status === 202,
  },
};

export class Load {
  /** Each has its `kind`, `key` and `service`, and in the end a `reply` or an `error`. */
  attempts = [];
  /** The times at which the ledger saw each key. */
  marks = new Map();
  #going = new Map();

  static async prepare(cluster) {
    const load = Object.assign(new Load(), { cluster, webhooks: {} });
    const ledger = await loopbackServer(cluster.app, ({ query }) => {
      load.marks.set(query.get("key"), [...load.marksOf(query.get("key")), Date.now()]);
      return sleep(LEDGER_DELAY_MS, {});
    });
    const name = "mark";
    const code = `await fetch("${ledger.url}/?key=" + params.key); return params.key`;
    await cluster.act("create_tool", {
      name,
      description: name,
      code,
      capabilities: [`net:${ledger.host}`],
      timeout_ms: 60_000,
    });
    await cluster.act("grant_approval", { name, digest: (await cluster.act("review_tool", { name })).digest });
    for (const respond of ["result", "queued"]) {
      load.webhooks[respond] = await cluster.createWebhook({ tool_name: name, path: `/${respond}`, respond });
    }
    const everySecond = { tool_name: name, params: { key: TICK }, cron: "* * * * * *", overlap: "allow" };
    load.schedule = await cluster.act("create_schedule", everySecond);
    return load;
  }

  marksOf(key) {
    return this.marks.get(key) ?? [];
  }

  start() {
    this.timer = setInterval(() => Object.keys(KINDS).forEach((kind) => this.#send(kind)), PACE_MS).unref();
  }

  /** Waits until every request has ended. */
  async stop() {
    clearInterval(this.timer);
    await Promise.all(this.#going.values());
  }

  #send(kind) {
    const { role, send, isAcknowledged, isQueued } = KINDS[kind];
    const service = this.cluster.pick(role);
    const going = [...this.#going.keys()].filter((attempt) => attempt.kind === kind);
    // A slow machine must not fall ever further behind its queue.
    const waiting = this.attempts.filter((attempt) => attempt.kind === kind && this.#isWaiting(attempt));
    if (!service || going.length + waiting.length >= IN_FLIGHT_OF_EACH_KIND) return;

    const attempt = { kind, isQueued, service, key: `key-${this.attempts.length}`, startedAt: Date.now() };
    this.attempts.push(attempt);
    service.requests.add(attempt);
    const sending = send(this, service, attempt.key).then(
      (reply) => Object.assign(attempt, { reply, isAcknowledged: isAcknowledged(reply), endedAt: Date.now() }),
      (error) => Object.assign(attempt, { error }),
    );
    const forget = () => [service.requests, this.#going].forEach((all) => all.delete(attempt));
    this.#going.set(attempt, sending.then(forget));
  }

  /** A run that a dead gateway had claimed never leaves a mark, so old ones do not count. */
  #isWaiting({ isQueued, isAcknowledged, key, endedAt }) {
    return isQueued && isAcknowledged && !this.marks.has(key) && Date.now() - endedAt < 1000;
  }

  /** Waits until work of every kind that began after `since` is done. Gives the milliseconds that each kind took. */
  untilServing(since = Date.now()) {
    const doneAt = ({ isQueued, key, endedAt }) => (isQueued ? (this.marksOf(key)[0] ?? Infinity) : endedAt);
    return eventually(async () => {
      const fresh = this.attempts.filter((attempt) => attempt.startedAt >= since && attempt.isAcknowledged);
      const times = {};
      for (const kind of Object.keys(KINDS)) {
        times[kind] = Math.min(...fresh.filter((attempt) => attempt.kind === kind).map(doneAt)) - since;
        assert.ok(times[kind] < Infinity, `No ${kind} has succeeded.`);
      }
      assert.ok(this.marksOf(TICK).at(-1) > since, "The schedule has not run.");
      const { runs } = await this.cluster.act("list_runs", { trigger: "schedule", status: "succeeded" });
      const ticks = runs.filter((run) => Date.parse(run.due_at) >= since);
      assert.ok(ticks.length > 0, "The schedule has not run.");
      // The wait for its next due time is no outage.
      const firstDue = Math.ceil(since / 1000) * 1000;
      times.schedule = Math.min(...ticks.map((run) => Date.parse(run.started_at) + run.duration_ms)) - firstDue;
      return times;
    }, 120_000);
  }

  /**
   * Causes a fault under load, and gives the milliseconds until every kind of work is done again. They count from the
   * kill if there is a spare, from the start of its replacement if not, and for a server from when it is ready again.
   */
  async survive({ strike, mend, hasSpare, isServer }) {
    await this.untilServing();
    await strike();
    if (!hasSpare) await sleep(OUTAGE_MS);
    if (isServer) await mend();
    const since = Date.now();
    if (!hasSpare && !isServer) await mend();
    const times = await this.untilServing(since);
    if (hasSpare) await mend();
    return Math.round(Math.max(...Object.values(times)));
  }
}
