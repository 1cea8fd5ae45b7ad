// The npm versions either throw on a malformed escape or take no custom separators.
type Query = Record<string, string | string[]>;
type Coder = (text: string) => string;

function unescape(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => {
    const bytes = Uint8Array.from(escapes.slice(1).split("%"), (hex) => parseInt(hex, 16));
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  });
}

function parse(
  text: string,
  separator?: string,
  equals?: string,
  options: { maxKeys?: number; decodeURIComponent?: Coder } = {},
): Query {
  const query: Query = Object.create(null);
  if (typeof text !== "string") return query;
  const { maxKeys = 1000, decodeURIComponent: decode = unescape } = options;
  equals ||= "=";
  for (const pair of text.split(separator || "&", maxKeys > 0 && maxKeys < Infinity ? maxKeys : undefined)) {
    if (pair === "") continue;
    const [rawKey, ...rest] = pair.split(equals);
    const [key, value] = [rawKey, rest.join(equals)].map((part) => decode(part.replaceAll("+", "%20")));
    const earlier = query[key];
    if (Array.isArray(earlier)) earlier.push(value);
    else query[key] = earlier === undefined ? value : [earlier, value];
  }
  return query;
}

function primitiveText(value: unknown): string {
  return ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value) ? String(value) : "";
}

function stringify(
  query: unknown,
  separator?: string,
  equals?: string,
  options?: { encodeURIComponent?: Coder },
): string {
  if (typeof query !== "object" || query === null) return "";
  const encode = options?.encodeURIComponent ?? encodeURIComponent;
  return Object.entries(query)
    .flatMap(([key, values]) =>
      [values].flat().map((value) => encode(key) + (equals || "=") + encode(primitiveText(value))),
    )
    .join(separator || "&");
}

export = { parse, stringify, decode: parse, encode: stringify, escape: encodeURIComponent, unescape };
