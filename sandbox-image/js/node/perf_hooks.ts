import { withGlobals } from "./internal/lazy.ts";

export = withGlobals({}, ["performance"]);
