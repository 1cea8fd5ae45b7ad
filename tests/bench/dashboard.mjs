// Fills a server through its real interfaces, then times the dashboard's pages in Chromium.
// Usage: TEST_BIN_DIR=target/release node tests/bench/dashboard.mjs [--tools 1000] [--runs 100000] [--rounds 5]
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { App } from "../support/app.mjs";
import { openPage, serveDashboard } from "../support/browser.mjs";

const count = (value) => ({ type: "string", default: `${value}` });
const { values } = parseArgs({ options: { tools: count(1000), runs: count(100_000), rounds: count(5) } });
const [tools, runs, rounds] = [values.tools, values.runs, values.rounds].map(Number);

const CALLERS = 16;
/** Longer than the page keeps a reply fresh, and than it rests between refetches. */
const SETTLE_MS = 1100;
const toolName = (number) => `bench_${number % tools}`;

async function inParallel(total, work) {
  let next = 0;
  const caller = async () => {
    while (next < total) await work(next++);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

async function fill(app) {
  await inParallel(tools, (number) =>
    app.human("create_tool", {
      name: toolName(number),
      description: `Adds ${number} to a number`,
      code: `if (params.n % 50 === 0) throw new Error("Unlucky");\nconsole.log("adding");\nreturn params.n + ${number};`,
      force: true,
    }),
  );
  await inParallel(runs, (n) => app.human("run_tool", { name: toolName(n), params: { n } }));
  await app.agent.create({ name: "waiting", code: "return env.get('REGION')", capabilities: ["env:REGION"] });
  await app.agent.act("tool", "approve_tool", { name: "waiting" });
  await app.human("set_secret", { name: "API_TOKEN", value: "a-value-for-the-benchmark" });
}

/** Runs in the page. Gives the time of the first frame after `selector` matches, by the wall clock. */
function installStopwatch() {
  window.whenShown = (selector) =>
    new Promise((resolve) => {
      const check = () =>
        document.querySelector(selector) && !document.querySelector("[aria-busy]")
          ? setTimeout(() => resolve(performance.timeOrigin + performance.now()))
          : requestAnimationFrame(check);
      requestAnimationFrame(check);
    });
  const awaited = sessionStorage.getItem("awaited");
  if (awaited) window.loadMs = window.whenShown(awaited).then((at) => at - performance.timeOrigin);
}

/** From the start of navigation. The assets are in the browser's cache, as on any visit but the first. */
async function timeFreshLoad(page, path, selector) {
  await page.evaluate((awaited) => sessionStorage.setItem("awaited", awaited), selector);
  await page.goto(path, { waitUntil: "commit" });
  const ms = await (await page.waitForFunction(() => window.loadMs)).jsonValue();
  await page.evaluate(() => sessionStorage.removeItem("awaited"));
  return ms;
}

/** From an empty page that has just loaded, so that no earlier reply is at hand. */
async function timeNavigation(page, path, selector) {
  await page.goto("/nowhere");
  await sleep(SETTLE_MS);
  return await page.evaluate(
    async ([to, awaited]) => {
      const start = performance.timeOrigin + performance.now();
      history.pushState(null, "", to);
      return (await window.whenShown(awaited)) - start;
    },
    [path, selector],
  );
}

/** From sending the call. */
async function timeNewRun(app, page, round) {
  const name = await app.install({ name: `newcomer_${round}`, code: `return ${round}`, force: true });
  await sleep(SETTLE_MS);
  const newest = await page.locator("tbody a").first().getAttribute("href");
  await page.evaluate(
    (href) => void (window.shownAt = window.whenShown(`tbody tr:first-child a:not([href="${href}"])`)),
    newest,
  );
  const start = Date.now();
  await app.human("run_tool", { name });
  return (await page.evaluate(() => window.shownAt)) - start;
}

async function sample(measure) {
  const times = [];
  for (let round = 0; round < rounds; round++) times.push(Math.round(await measure(round)));
  times.sort((one, other) => one - other);
  return `${times[times.length >> 1]} (${times.at(-1)})`.padStart(14);
}

const app = await App.create();
try {
  await serveDashboard(app);
  await fill(app);
  const { id } = await app.agent.lastRun(toolName(0));
  const tool = `/tools/${toolName(0)}`;
  const views = [
    ["Overview", "/", "main:has(canvas) .service"],
    ["Approvals", "/approvals", ".request"],
    ["A review", "/approvals/waiting", ".capability"],
    ["Tools", "/tools", "tbody tr"],
    ["Tool search", "/tools?q=adds+number", "tbody tr"],
    ["A tool", tool, ".listing"],
    ["Its activity", `${tool}/activity`, "tbody tr"],
    ["Its versions", `${tool}/versions`, "tbody tr"],
    ["Its dependencies", `${tool}/graph`, ".tabs ~ .empty"],
    ["Its editor", `${tool}/edit`, ".cm-line"],
    ["Runs", "/runs", "tbody tr"],
    ["Failed runs", "/runs?status=failed", "tbody tr"],
    ["A run", `/runs/${id}`, "[role=log]"],
    ["Audit log", "/audit?runs=yes", "tbody tr"],
    ["Secrets", "/secrets", "tbody tr"],
    ["MCP servers", "/mcp-servers", ".card .empty"],
    ["Tokens", "/tokens", "tbody tr"],
    ["Connect", "/connect", ".listing"],
  ];
  const page = await openPage(app, { after: (cleanup) => app.onStop(cleanup) }, "/");
  await page.addInitScript(installStopwatch);

  console.log(`${tools} tools and ${runs} runs. Milliseconds until the data shows: median (slowest) of ${rounds}.\n`);
  console.log(`${"".padEnd(18)}${"in the app".padStart(14)}${"fresh load".padStart(14)}`);
  for (const [label, path, selector] of views) {
    const inApp = await sample(() => timeNavigation(page, path, selector));
    console.log(label.padEnd(18) + inApp + (await sample(() => timeFreshLoad(page, path, selector))));
  }
  await page.goto("/runs");
  console.log(`\n${"A new run appears".padEnd(18)}${await sample((round) => timeNewRun(app, page, round))}`);
} finally {
  await app.stop();
}
