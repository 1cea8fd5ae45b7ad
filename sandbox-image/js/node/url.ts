import { format as formatLegacy, parse, resolve, resolveObject, Url } from "url/url.js";
import { codedError } from "./internal/errors.ts";
import { withGlobals } from "./internal/lazy.ts";
import path = require("./path.ts");

function fileURLToPath(location: string | URL): string {
  const { protocol, hostname, pathname } = new URL(location);
  if (protocol !== "file:") throw codedError("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file", TypeError);
  if (hostname !== "") {
    throw codedError("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux', TypeError);
  }
  if (/%2f/i.test(pathname)) {
    throw codedError("ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters", TypeError);
  }
  return decodeURIComponent(pathname);
}

function pathToFileURL(name: string): URL {
  const resolved = path.resolve(name);
  const absolute = name.endsWith("/") && resolved !== "/" ? `${resolved}/` : resolved;
  return new URL(`file://${absolute.replace(/[%\\?#\s]/g, encodeURIComponent)}`);
}

function format(location: unknown, { auth = true, fragment = true, search = true } = {}): string {
  if (!(location instanceof URL)) return formatLegacy(location);
  const copy = new URL(location);
  if (!auth) copy.username = copy.password = "";
  if (!fragment) copy.hash = "";
  if (!search) copy.search = "";
  return copy.href;
}

function domainToASCII(domain: string): string {
  try {
    return new URL(`http://${domain}`).hostname;
  } catch {
    return "";
  }
}

const url = { Url, parse, resolve, resolveObject, format, fileURLToPath, pathToFileURL, domainToASCII };
withGlobals(url, ["URL", "URLSearchParams"]);

export = url;
