// An agent's side of the browser gateway.
import assert from "node:assert/strict";
import { App } from "./app.mjs";
import { childrenOf, statusOf } from "./processes.mjs";
import { startWebsite } from "./website.mjs";

export function requestIdIn(message) {
  const [id] = message.match(/request-\w+/) ?? assert.fail(`No request was filed: ${message}`);
  return id;
}

/** One caller's browser. Actions are named without their prefix, and `used` holds those that were sent. */
export class Visitor {
  used = new Set();

  constructor(app, agent, name) {
    Object.assign(this, { app, agent, name });
  }

  /** A caller with a token of its own, and no grants. */
  static async connect(app, name) {
    const agent = await app.connectHttp({ token: await app.token("agent", name) });
    return new Visitor(app, agent, `token:${name}`);
  }

  #call(action, args = {}) {
    this.used.add(`browser_${action}`);
    return ["browser", { action: `browser_${action}`, args }];
  }

  raw(action, args) {
    return this.agent.raw(...this.#call(action, args));
  }

  act(action, args) {
    return this.agent.call(...this.#call(action, args));
  }

  /** The action must fail with a message that matches, which is given. */
  async refused(action, args, pattern) {
    const message = await this.agent.failure(...this.#call(action, args));
    assert.match(message, pattern, `${action} ${JSON.stringify(args)}: ${message}`);
    return message;
  }

  /** The action must file a request. Gives its id. */
  async ask(action, args) {
    return requestIdIn(await this.refused(action, args, /request-/));
  }

  /** The same, and a person approves. */
  async obtain(action, args) {
    await this.app.human("answer_request", { id: await this.ask(action, args), approve: true });
  }

  open(url, args) {
    return this.act("open", { url, ...args });
  }

  async text(selector, args) {
    return (await this.act("get_text", { selector, ...args })).text;
  }

  async value(selector) {
    return (await this.act("get_value", { selector })).value;
  }

  async eval(code, args) {
    return (await this.act("eval", { code, ...args })).result;
  }

  async snapshot(args) {
    return (await this.act("snapshot", args)).snapshot;
  }

  async sessions() {
    return (await this.act("session_list")).sessions;
  }

  async closeAll() {
    for (const session of await this.sessions()) await this.act("close", { session });
  }
}

/** A server, a website, and a caller who has been granted that site. Chromium has not started yet. */
export async function startBrowsing(settings) {
  const app = await App.create(settings);
  try {
    const [server, site] = await Promise.all([app.serve(), startWebsite(app)]);
    const visitor = await Visitor.connect(app, "visitor");
    app.agent = visitor.agent;
    await visitor.obtain("open", { url: site.url });
    return { app, server, site, visitor };
  } catch (error) {
    await app.stop();
    throw error;
  }
}

/** The ref on the line of a snapshot that has these words. */
export function refOf(snapshot, words) {
  const line = snapshot.split("\n").find((each) => each.includes(words) && each.includes("[ref="));
  assert.ok(line, `No ref for ${words} in:\n${snapshot}`);
  return `@${line.match(/\[ref=(e\d+)\]/)[1]}`;
}

/** The width and height of the PNG in a reply. */
export function pictureSizeIn(reply) {
  const image = reply.content.find((block) => block.type === "image");
  assert.equal(image?.mimeType, "image/png", JSON.stringify(reply).slice(0, 500));
  const png = Buffer.from(image.data, "base64");
  assert.equal(png.toString("latin1", 1, 4), "PNG");
  return [png.readUInt32BE(16), png.readUInt32BE(20)];
}

/** The Chromium that a process has started, and after it all that are below it. */
export function chromiumOf(parent) {
  const withDescendants = (pid) => [pid, ...childrenOf(pid).flatMap(withDescendants)];
  const mains = childrenOf(parent).filter((pid) => statusOf(pid).Name?.startsWith("chrom"));
  return mains.flatMap(withDescendants);
}
