// Usage: node bundle.mjs OUT_DIR
// Writes the runtime (main.js) and one CommonJS body for each file of js/node outside internal/ (node/<name>.js).
import { readdirSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { build } from "esbuild";

/** What the packages get in place of their polyfills, which serve old engines and are larger than the packages. */
const STAND_INS = new Map([
  ["abort-controller", "globalThis"],
  ["call-bind/callBound", "() => (pattern, text) => RegExp.prototype.test.call(pattern, text)"],
  ["is-arguments", "(value) => Object.prototype.toString.call(value) === '[object Arguments]'"],
  ["is-generator-function", "(value) => typeof value === 'function' && /Generator/.test(value[Symbol.toStringTag])"],
  ["is-nan", "Number.isNaN"],
  ["is-typed-array", "(value) => ArrayBuffer.isView(value) && !(value instanceof DataView)"],
  ["object-is", "Object.is"],
  ["object-is/polyfill", "() => Object.is"],
  ["object.assign/polyfill", "() => Object.assign"],
  ["qs", "{ parse: require('querystring').parse, stringify: (query) => require('querystring').stringify(query) }"],
  ["safe-buffer", "require('buffer')"],
  ["which-typed-array", "(value) => ArrayBuffer.isView(value) && value[Symbol.toStringTag]"],
]);

if (process.argv.length !== 3) {
  console.error("Usage: node bundle.mjs OUT_DIR");
  process.exit(2);
}
const outDir = resolve(process.argv[2]);
const root = import.meta.dirname;

const MODULES = readdirSync(join(root, "js/node"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".d.ts") && !file.startsWith("internal/"))
  .map((file) => file.slice(0, -".ts".length));

/** @type {import("esbuild").BuildOptions} */
const shared = {
  absWorkingDir: root,
  bundle: true,
  charset: "ascii",
  target: "es2022",
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: "warning",
};

/**
 * Leaves every import of a built-in to the runtime's `require`, so that each class exists once. Our files name a
 * sibling by its path; packages name it as "buffer" or "buffer/".
 * @type {import("esbuild").Plugin}
 */
const linkBuiltIns = {
  name: "link-built-ins",
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ kind, path, resolveDir }) => {
      if (kind === "entry-point") return undefined;
      if (STAND_INS.has(path)) return { path, namespace: "stand-in" };
      const name = path.startsWith(".")
        ? relative(join(root, "js/node"), resolve(resolveDir, path)).replace(/\.ts$/, "")
        : path.replace(/\/$/, "");
      return MODULES.includes(name) ? { path: `node:${name}`, external: true } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "stand-in" }, ({ path }) => ({
      contents: `module.exports = ${STAND_INS.get(path)};`,
    }));
  },
};

await build({ ...shared, entryPoints: ["js/main.ts"], format: "iife", outfile: join(outDir, "main.js") });

await build({
  ...shared,
  entryPoints: MODULES.map((name) => `js/node/${name}.ts`),
  format: "cjs",
  outbase: "js/node",
  outdir: join(outDir, "node"),
  external: ["architect:native"],
  define: {
    global: "globalThis",
    TARGET_PROCESSOR: JSON.stringify(process.env.CARGO_CFG_TARGET_ARCH ?? "unknown"),
    // Loading `util` must not ask the broker for the environment.
    "process.env.NODE_DEBUG": "false",
  },
  plugins: [linkBuiltIns],
});
