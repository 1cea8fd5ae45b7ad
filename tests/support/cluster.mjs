// Two gateways, three runners, a scheduler and a webhook service on NATS and PostgreSQL, and the faults they may meet.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { App } from "./app.mjs";
import { useNatsAndPostgres } from "./servers.mjs";
import { otherPorts, startService } from "./services.mjs";
import { eventually } from "./system.mjs";

const ROLES = ["gateway", "gateway", "sandbox-runner", "sandbox-runner", "sandbox-runner", "scheduler", "webhook"];

export class Cluster {
  /** The services that a load balancer would send requests to, oldest first. */
  inRotation = [];
  #turn = 0;

  static async start(owner) {
    const cluster = new Cluster();
    cluster.app = await App.create({ ARCHITECT_MASTER_KEY: randomBytes(32).toString("hex") });
    owner.onStop(() => cluster.app.stop());
    Object.assign(cluster, await useNatsAndPostgres(cluster.app));
    for (const role of ROLES) await cluster.add(role);
    cluster.token = await cluster.app.token("admin", "load");
    return cluster;
  }

  async add(role) {
    const service = await startService(this.app, role, await otherPorts());
    if (role === "webhook" && this.hasWebhooks) await service.untilTakingWebhooks();
    this.inRotation.push(Object.assign(service, { requests: new Set() }));
  }

  /** The next service of a role in turn, if there is one. */
  pick(role) {
    const services = this.inRotation.filter((service) => service.role === role);
    return services[this.#turn++ % services.length];
  }

  /** An action that must succeed. */
  async act(action, args) {
    const { status, body } = await this.pick("gateway").post(this.token, action, args);
    assert.equal(status, 200, `${action}: ${body.error}`);
    return body;
  }

  async createWebhook(args) {
    const webhook = await this.act("create_webhook", { rate_limit_per_minute: 1e6, ...args });
    this.hasWebhooks = true;
    await this.pick("webhook").untilTakingWebhooks();
    return webhook;
  }

  #takeOut(service) {
    this.inRotation = this.inRotation.filter((each) => each !== service);
  }

  async #kill(role) {
    const service = this.inRotation.find((each) => each.role === role);
    service.wasKilled = true;
    await service.stop("SIGKILL");
    this.#takeOut(service);
  }

  /**
   * `strike` causes a fault, and `mend` does what a supervisor would. `hasSpare` says that service must resume even
   * before that. `isServer` marks a part that is not Architect's.
   */
  get faults() {
    const kill = (role, hasSpare) => ({ strike: () => this.#kill(role), mend: () => this.add(role), hasSpare });
    const restart = (server) => ({ strike: server.stop, mend: server.start, isServer: true });
    return {
      "kill -9 of a gateway": kill("gateway", true),
      "kill -9 of a runner": kill("sandbox-runner", true),
      "kill -9 of the scheduler": kill("scheduler"),
      "kill -9 of the webhook service": kill("webhook"),
      "a restart of NATS": restart(this.nats),
      "a restart of PostgreSQL": restart(this.postgres),
    };
  }

  /** A rolling update's step. The load balancer lets its requests end, but runs from the queue and the bus go on. */
  async replace(service) {
    await this.add(service.role);
    this.#takeOut(service);
    await eventually(() => assert.equal(service.requests.size, 0));
    assert.equal(await service.stop(), 0, service.stderr);
  }
}
