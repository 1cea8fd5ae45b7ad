// `require` and `import`: the `node:` modules, and the npm packages that were bundled when the tool was saved.
import type * as Native from "architect:native";
import { call, callSync } from "./channel.ts";
import { format, inspect } from "./console.ts";
import { core, ops } from "./core.ts";
import { fail, succeed } from "./outcome.ts";

type Exports = Record<string, unknown>;
type Module = { exports: unknown };

type Require = (specifier: string) => unknown;
type Factory = (module: Module, exports: unknown, require: Require, importer: Importer) => void;
/** For each specifier, the number of the module that it names. */
type Links = Record<string, number>;

/** What the bundler makes. Bundles are stored, so this shape may only grow. */
export interface Bundle {
  modules: [Factory, Links][];
  entries: Links;
}

/** What `import` and `export` statements are compiled into. */
export interface Importer {
  importNames(specifier: string, names?: string[]): Exports;
  importDefault(specifier: string): unknown;
  importLater(specifier: string): Promise<Exports>;
  exportNames(exports: object, getters: Record<string, () => unknown>): void;
  exportAll(exports: object, specifier: string): void;
}

function digestOf(hasher: object): Native.Digest {
  return {
    update: (data) => ops.op_digest_update(hasher, data),
    digest: () => ops.op_digest_output(hasher),
    copy: () => digestOf(ops.op_digest_copy(hasher)),
  };
}

const native: typeof Native = {
  call,
  callSync,
  format,
  inspect,
  createDigest: (name, key) => digestOf(ops.op_digest_new(name, key ?? null)),
  createCodec(codecFormat, direction) {
    const codec = ops.op_compression_new(codecFormat, direction === "decompress");
    return {
      write: (chunk) => ops.op_compression_write(codec, chunk),
      finish: () => ops.op_compression_finish(codec, true),
    };
  },
  openDatabase(image = new Uint8Array(0)) {
    const database = ops.op_sqlite_open(image);
    return {
      exec: (sql) => ops.op_sqlite_exec(database, sql),
      query: (sql, ...params) => JSON.parse(ops.op_sqlite_query(database, sql, JSON.stringify(params))),
    };
  },
  exit(code) {
    if (code === 0) succeed("null");
    return fail(new Error(`The tool called process.exit(${code}).`));
  },
};

const builtins = new Map<string, Module>([["module", { exports: { createRequire: () => require } }]]);
const namespaces = new WeakMap<object, Exports>();
const packageModules: Module[] = [];
let bundle: Bundle = { modules: [], entries: {} };

export function requireBuiltin(specifier: string): unknown {
  // The compiler's `Specifier` reads them the same way.
  const name = specifier.replace(/^node:/, "").replace(/^(?:jsr:)?@(std\/[^@/]+)(?:@[^/]*)?/, "$1");
  const loaded = builtins.get(name);
  if (loaded) return loaded.exports;
  const source = ops.op_node_module_source(name);
  if (source === null) {
    const message = `Cannot find module '${specifier}'. Name each import in full, so that it is found when the tool is saved.`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const [body, error] = core.evalContext(`(function (module, exports, require) {${source}\n})`, `node:${name}`);
  if (error) throw error.thrown;
  const module: Module = { exports: {} };
  builtins.set(name, module);
  const requireWithNative = (inner: string): unknown => (inner === "architect:native" ? native : requireBuiltin(inner));
  try {
    (body as (...args: unknown[]) => void)(module, module.exports, requireWithNative);
  } catch (thrown) {
    builtins.delete(name);
    throw thrown;
  }
  return module.exports;
}

function requireThrough(links: Links, specifier: string): unknown {
  if (!Object.hasOwn(links, specifier)) return requireBuiltin(specifier);
  const number = links[specifier];
  if (packageModules[number] === undefined) {
    const [factory, ownLinks] = bundle.modules[number];
    const module: Module = { exports: {} };
    const ownRequire: Require = (inner) => requireThrough(ownLinks, inner);
    packageModules[number] = module;
    try {
      factory.call(module.exports, module, module.exports, ownRequire, importerFor(ownRequire));
    } catch (error) {
      // As in Node. The next importer would otherwise get what it had exported so far.
      delete packageModules[number];
      throw error;
    }
  }
  return packageModules[number].exports;
}

export const require: Require = (specifier) => requireThrough(bundle.entries, specifier);

function hasOwnDefault(exported: unknown): exported is Exports {
  const exports = Object(exported) as Exports;
  return Boolean(exports["__esModule"]) && "default" in exports;
}

const defaultOf = (exported: unknown): unknown => (hasOwnDefault(exported) ? exported.default : exported);

/** A module as `import` sees it. Its names stay live, and those that a cycle adds later are inherited. */
function namespace(exported: unknown): Exports {
  const exports = Object(exported) as Exports;
  const known = namespaces.get(exports);
  if (known) return known;
  const hasDefault = hasOwnDefault(exported);
  const view: Exports = Object.create(exports, {
    default: { get: () => (hasDefault ? exports.default : exported), enumerable: hasDefault },
  });
  for (const name of Object.keys(exports)) {
    if (name !== "default") Object.defineProperty(view, name, { get: () => exports[name], enumerable: true });
  }
  namespaces.set(exports, view);
  return view;
}

function exportNames(exports: object, getters: Record<string, () => unknown>): void {
  Object.defineProperty(exports, "__esModule", { value: true });
  for (const [name, get] of Object.entries(getters)) Object.defineProperty(exports, name, { get, enumerable: true });
}

export function importerFor(load: Require): Importer {
  return {
    exportNames,
    importDefault: (specifier) => defaultOf(load(specifier)),
    importLater: async (specifier) => namespace(load(specifier)),
    // A missing name would otherwise surface later, as undefined.
    importNames(specifier, names = []) {
      const exported = load(specifier);
      const imported = namespace(exported);
      const missing = names.find((name) => !(name in imported));
      if (missing === undefined) return imported;
      const offered = Object.keys(Object(exported)).slice(0, 40).join(", ");
      throw new SyntaxError(`'${specifier}' has no export named '${missing}'. It has: ${offered}`);
    },
    exportAll(exports, specifier) {
      const source = load(specifier) as Exports;
      const names = Object.keys(source).filter((name) => name !== "default" && !Object.hasOwn(exports, name));
      exportNames(exports, Object.fromEntries(names.map((name) => [name, () => source[name]])));
    },
  };
}

export function installBundle(given: Bundle): void {
  bundle = given;
}
