import { unavailable } from "../internal/errors.ts";
import { loadUrl } from "../internal/lazy.ts";
import { hostPath, type PathLike } from "../internal/paths.ts";
import path = require("../path.ts");

const GLOB_HELPERS = ["globToRegExp", "isGlob", "joinGlobs", "normalizeGlob"];

function toFileUrl(name: string): URL {
  if (!path.isAbsolute(name)) throw new TypeError(`Path must be absolute: received "${name}"`);
  return loadUrl().pathToFileURL(name);
}

function common(paths: string[]): string {
  const [first = [], ...others] = paths.map((name) => name.split("/"));
  const firstDifference = first.findIndex((part, index) => others.some((other) => other[index] !== part));
  if (firstDifference === -1) return first.join("/");
  return firstDifference === 0 ? "" : `${first.slice(0, firstDifference).join("/")}/`;
}

export = {
  ...unavailable("@std/path", GLOB_HELPERS, "Use the npm package picomatch."),
  DELIMITER: ":",
  SEPARATOR: "/",
  SEPARATOR_PATTERN: /\/+/,
  basename: (name: PathLike, suffix?: string): string => path.basename(hostPath(name), suffix),
  dirname: (name: PathLike): string => path.dirname(hostPath(name)),
  extname: (name: PathLike): string => path.extname(hostPath(name)),
  join: (...parts: PathLike[]): string => path.join(...parts.map(hostPath)),
  normalize: (name: PathLike): string => path.normalize(hostPath(name)),
  format: path.format,
  isAbsolute: path.isAbsolute,
  parse: path.parse,
  relative: path.relative,
  resolve: path.resolve,
  toNamespacedPath: (name: string): string => name,
  fromFileUrl: (url: string | URL): string => hostPath(new URL(url)),
  toFileUrl,
  common,
};
