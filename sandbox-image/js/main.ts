// Builds the world in which a tool runs. This runs once, in the parent process, and every run inherits the outcome.
import { installCapabilities } from "./capabilities.ts";
import { log, toolConsole } from "./console.ts";
import { core, defineGlobal } from "./core.ts";
import { standardFetch } from "./fetch.ts";
import { refuseLocales } from "./intl.ts";
import { type Bundle, installBundle, require, requireBuiltin } from "./modules.ts";
import { describe, fail } from "./outcome.ts";
import { start, step } from "./run.ts";
import { timerGlobals } from "./timers.ts";
import { warmUp } from "./warm-up.ts";
import { installWebApis } from "./web.ts";

function preload(bundle: Bundle): void {
  installBundle(bundle);
  for (const specifier of Object.keys(bundle.entries)) require(specifier);
}

/** Returns the functions that the worker's `Entry` names, in its order. */
function setUp(engine: string): unknown[] {
  for (const [name, value] of Object.entries(timerGlobals)) defineGlobal(name, value);
  installWebApis();
  installCapabilities();
  if (engine === "QuickJS") refuseLocales();
  defineGlobal("console", toolConsole);
  defineGlobal("fetch", standardFetch);
  // Most packages look at these as they load.
  defineGlobal("Buffer", (requireBuiltin("buffer") as { Buffer: unknown }).Buffer);
  defineGlobal("process", requireBuiltin("process"));
  // Deep enough to find the tool's own line below a package's frames.
  Object.assign(Error, { stackTraceLimit: 40 });

  core.setReportExceptionCallback(fail);
  core.setUnhandledPromiseRejectionHandler((_promise, reason) => {
    log(`A promise that was not awaited failed: ${describe(reason)}`, 3);
    return true;
  });
  for (const name of ["Deno", "__bootstrap", "__infra", "setUp"]) Reflect.deleteProperty(globalThis, name);
  return [warmUp, start, step, fail, preload];
}

defineGlobal("setUp", setUp);
