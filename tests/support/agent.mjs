// An agent's side of Architect, through an official MCP client.
import assert from "node:assert/strict";

export const textOf = (reply) =>
  reply.content
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n\n");

let toolsMade = 0;

export class Agent {
  constructor(client) {
    this.client = client;
  }

  /** The reply as it came. */
  raw(name, args = {}) {
    return this.client.callTool({ name, arguments: args });
  }

  /** Calls an MCP tool, which must succeed, and parses its first block. */
  async call(name, args) {
    const reply = await this.raw(name, args);
    assert.ok(!reply.isError, `${name} failed: ${textOf(reply)}`);
    return JSON.parse(reply.content[0].text);
  }

  /** Calls an MCP tool, which must set isError, and gives its text. */
  async failure(name, args) {
    const reply = await this.raw(name, args);
    assert.ok(reply.isError, `${name} should have failed, but gave: ${textOf(reply).slice(0, 500)}`);
    return textOf(reply);
  }

  act(gateway, action, args = {}) {
    return this.call(gateway, { action, args });
  }

  refusal(gateway, action, args = {}) {
    return this.failure(gateway, { action, args });
  }

  /** create_tool, with a fresh name and a description unless given. */
  create(definition) {
    return this.act("tool", "create_tool", { name: `tool_${++toolsMade}`, description: "For a test", ...definition });
  }

  /** Saves `code` as a tool without capabilities, and calls it. */
  async evaluate(code, params) {
    return await this.call((await this.create({ code })).name, params);
  }

  async lastRun(toolName) {
    const { runs } = await this.act("run", "list_runs", { tool_name: toolName, limit: 1 });
    return await this.act("run", "get_run", { id: runs[0].id });
  }
}
