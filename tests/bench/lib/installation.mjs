// Architect, or another server that takes the same actions, in a folder of its own and behind one client.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { App, ARCHITECT } from "../../support/app.mjs";
import { StdioServer } from "./clients.mjs";
import { sandboxSettings } from "./measures.mjs";

const TWO_NUMBERS = {
  type: "object",
  properties: { a: { type: "number" }, b: { type: "number" } },
  required: ["a", "b"],
};

export const ADD = { name: "add", schema: TWO_NUMBERS, code: "return params.a + params.b;" };

export class Installation {
  static architect(owner, settings) {
    return this.start(owner, `'${ARCHITECT}' stdio`, { ...sandboxSettings, ...settings });
  }

  static async start(owner, command, settings) {
    const app = await App.create({ DASHBOARD_SECRET: randomUUID(), ...settings });
    owner.onStop(() => app.stop());
    app.adminToken = app.env.DASHBOARD_SECRET;
    const installation = Object.assign(new this(), { app, command });
    app.onStop(() => installation.stop());
    await installation.start();
    await installation.install(ADD);
    return installation;
  }

  async start() {
    this.server = await StdioServer.start(this.command, { env: this.app.env, cwd: this.app.folder });
  }

  stop() {
    return this.server?.stop();
  }

  /** JSON goes inside strings, since the original takes nothing else. */
  async install({ name, schema = TWO_NUMBERS, tests, ...definition }) {
    const act = (action, args) => this.server.callForText("tool", { action, args: { name, ...args } });
    const encoded = { schema: JSON.stringify(schema), tests: JSON.stringify(tests) };
    const reply = await act("create_tool", { description: name, force: true, ...definition, ...encoded });
    if (!definition.capabilities) {
      assert.match(reply, /"status": ?"active"|created and activated/);
    } else if (this.server.name === "architect") {
      await this.app.untilListening();
      await this.app.approve(name);
    } else {
      await act("approve_tool");
      await act("save_tool");
    }
  }

  /** Calls a tool that must answer with a + b. */
  async add(a, name = ADD.name) {
    assert.equal(await this.server.call(name, { a, b: 1 }), a + 1);
  }
}
