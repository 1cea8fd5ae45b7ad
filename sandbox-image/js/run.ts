// Starts a tool and drives it until it has a result.
import { dispatchAnswer, isAnswerDue, unanswered } from "./channel.ts";
import { log } from "./console.ts";
import { defineLazyGlobal } from "./core.ts";
import { bufferedFetch } from "./fetch.ts";
import { type Bundle, importerFor, installBundle, require } from "./modules.ts";
import { fail, succeed } from "./outcome.ts";
import { describeResponse, toJson, toPlain } from "./result.ts";
import { fireNextTimer, nextTimerIn } from "./timers.ts";

/** Finds the function among a module's exports, and calls it. */
function enter(exported: unknown, params: unknown): unknown {
  if (typeof exported === "function") return exported(params) as unknown;
  const members = Object(exported) as Record<string, unknown>;
  if (members.default !== undefined && members.default !== exported) return enter(members.default, params);
  const functions = Object.keys(members).filter((name) => typeof members[name] === "function");
  const name = ["main", "handler", "run", "execute"].find((known) => functions.includes(known));
  if (name ?? functions.length === 1) return (members[name ?? functions[0]] as Tool)(params);
  throw new TypeError("The code exports no function to run. Write: export default async function (params) { ... }");
}

/** What the compiler's wrapper round a tool's code is given. */
const runtime = {
  require,
  ...importerFor(require),
  bufferedFetch,
  exposeAsGlobal: (name: string, specifier: string): void => defineLazyGlobal(name, () => require(specifier)),
  enter,
};

type Tool = (params: unknown) => unknown;
type Script = (given: typeof runtime) => Tool;

const { parse } = JSON;

/** Set once the tool has returned, while writes that it did not await are finishing. */
let resultJson: string | undefined;

/** A fetched one has an address, and is more likely returned by mistake than as a webhook's reply. */
function isOwnResponse(result: unknown): result is Response {
  const isExotic = typeof result === "object" && result !== null && "bodyUsed" in result;
  return isExotic && result instanceof Response && result.url === "" && !Object.hasOwn(result, "body");
}

export async function start(script: Script, paramsJson: string, bundle?: Bundle): Promise<void> {
  try {
    if (bundle) installBundle(bundle);
    const params: unknown = parse(paramsJson);
    let result = await script(runtime)(params);
    if (typeof result === "function") result = await (result as Tool)(params);
    if (isOwnResponse(result)) result = await describeResponse(result);
    const plain = toPlain(result, "result");
    resultJson = toJson(plain instanceof Promise ? await plain : plain);
    finishIfWritten();
  } catch (thrown) {
    fail(thrown);
  }
}

/** State and files are quick and would be missed. Anything else may be the loser of a race, so it is dropped. */
function finishIfWritten(): void {
  const left = unanswered();
  if (resultJson === undefined || left.some((op) => op.startsWith("state_") || op.startsWith("fs_"))) return;
  const dropped = left.filter((op) => !op.startsWith("fetch_"));
  if (dropped.length > 0) log(`The tool returned without awaiting ${dropped.join(", ")}, which was cancelled.`, 2);
  const json = resultJson;
  resultJson = undefined;
  succeed(json);
}

/** One turn of the event loop. Rust runs the promise jobs between turns. */
export function step(): void {
  if (resultJson !== undefined) {
    finishIfWritten();
    return dispatchAnswer();
  }
  const patienceMs = nextTimerIn();
  if (patienceMs === undefined && !isAnswerDue()) {
    fail("The tool is waiting for a promise that nothing will ever settle.");
  }
  if (patienceMs !== 0 || isAnswerDue()) dispatchAnswer(patienceMs);
  if (patienceMs === 0 && nextTimerIn() === 0) fireNextTimer();
}
