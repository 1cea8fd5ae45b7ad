import { toBuffer } from "./bytes.ts";
import { codedError } from "./errors.ts";

export type HeaderValue = string | number | string[];

export interface RequestOptions {
  auth?: string | null;
  headers?: Record<string, HeaderValue>;
  host?: string | null;
  hostname?: string | null;
  method?: string;
  path?: string | null;
  port?: string | number | null;
  protocol?: string | null;
  signal?: AbortSignal;
  socketPath?: string;
  timeout?: number;
}

function optionsOfUrl({ protocol, hostname, port, pathname, search, username, password }: URL): RequestOptions {
  const auth = username || password ? decodeURIComponent(`${username}:${password}`) : undefined;
  return { protocol, hostname, port, path: pathname + search, auth };
}

/** Reads Node's `(url?, options?, callback?)`. */
export function requestOptionsOf(protocol: string, args: unknown[]): RequestOptions {
  const parts = args.map((arg) => (typeof arg === "string" || arg instanceof URL ? optionsOfUrl(new URL(arg)) : arg));
  const options: RequestOptions = Object.assign({}, ...parts.filter((part) => typeof part === "object"));
  if (options.protocol && options.protocol !== protocol) {
    const message = `Protocol "${options.protocol}" not supported. Expected "${protocol}"`;
    throw codedError("ERR_INVALID_PROTOCOL", message, TypeError);
  }
  if (options.socketPath) {
    throw codedError("ERR_FEATURE_UNAVAILABLE_ON_PLATFORM", "Tools have no sockets. Give a host, not a socketPath.");
  }
  return { ...options, protocol };
}

export function urlOf({ protocol, hostname, host, port, path }: RequestOptions): URL {
  const name = hostname || host || "localhost";
  const isBareIpv6 = /^[^[]*:.*:/.test(name);
  const authority = (isBareIpv6 ? `[${name}]` : name) + (port ? `:${port}` : "");
  return new URL(`${protocol}//${authority}/${path?.replace(/^\//, "") ?? ""}`);
}

export const basicAuthorization = (auth: string): string => `Basic ${toBuffer(auth).toString("base64")}`;
