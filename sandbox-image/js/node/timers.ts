import { withGlobals } from "./internal/lazy.ts";
import promises = require("./timers/promises.ts");

export = withGlobals({ promises }, [
  "setTimeout",
  "clearTimeout",
  "setInterval",
  "clearInterval",
  "setImmediate",
  "clearImmediate",
]);
