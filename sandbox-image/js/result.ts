// Turns what a tool returns into JSON, without losing the values that JSON cannot hold.

/** The server's JSON parser goes no deeper than 128. */
const MAX_DEPTH = 100;
const { stringify } = JSON;

type Container = Record<string | number, unknown>;
/** Stands for a Blob until its bytes have been read. */
type Attachment = { type: string; name?: string; mimeType: string; data: string };

export function toBase64(bytes: Uint8Array): string {
  let binary = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    binary += String.fromCharCode.apply(null, bytes.subarray(start, start + 8192) as unknown as number[]);
  }
  return btoa(binary);
}

class Encoder {
  readonly reads: Promise<void>[] = [];
  private readonly ancestors: object[] = [];
  private readonly keys: (string | number)[] = [];

  constructor(private readonly subject: string) {}

  /** `value` itself wherever it is plain JSON already, so that a large result is not copied. */
  plain(value: unknown): unknown {
    switch (typeof value) {
      case "string":
        return value.toWellFormed();
      case "number":
        return Number.isFinite(value) ? value : `${value}`;
      case "bigint":
        return `${value}`;
      case "object":
        return value === null ? null : this.plainObject(value);
      default:
        return value;
    }
  }

  private plainObject(value: object): unknown {
    if (this.ancestors.includes(value)) this.refuse("refers back to an object that contains it");
    if (this.ancestors.length >= MAX_DEPTH) this.refuse(`is nested more than ${MAX_DEPTH} deep`);
    this.ancestors.push(value);
    const prototype: unknown = Object.getPrototypeOf(value);
    const isOrdinary = (prototype === Object.prototype || prototype === Array.prototype) && !("toJSON" in value);
    const converted = isOrdinary ? value : this.convert(value);
    const plain = converted === value ? this.plainMembers(value as Container) : this.plain(converted);
    this.ancestors.pop();
    return plain;
  }

  private plainMembers(container: Container): Container {
    const keys = Array.isArray(container) ? undefined : Object.keys(container);
    const count = (keys ?? container).length as number;
    let output = container;
    for (let index = 0; index < count; index++) {
      const key = keys ? keys[index] : index;
      const member = container[key];
      this.keys.push(key);
      const plain = this.plain(member);
      this.keys.pop();
      if (plain === member) continue;
      if (output === container) output = Array.isArray(container) ? ([...container] as never) : { ...container };
      output[key] = plain;
    }
    return output;
  }

  private convert(value: object): unknown {
    if (value instanceof Uint8Array) return { base64: toBase64(value) };
    if (value instanceof ArrayBuffer) return new Uint8Array(value);
    if (value instanceof Blob) return this.attach(value);
    if (value instanceof Map || value instanceof Headers) return Object.fromEntries(value);
    if (value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value))
      return [...(value as Set<unknown>)];
    if (Symbol.iterator in value && "next" in value) return [...(value as Iterable<unknown>)];
    if (value instanceof RegExp || value instanceof URLSearchParams) return `${value}`;
    if (value instanceof Promise) this.refuse("is a promise. Await it, or use Promise.all for a list");
    if (value instanceof Response && !Object.hasOwn(value, "body"))
      this.refuse("is a Response. Use await response.json()");
    if ("toJSON" in value && typeof value.toJSON === "function") return value.toJSON() as unknown;
    if (value instanceof Error) return { ...value, name: value.name, message: value.message };
    return value;
  }

  private attach(blob: Blob): Attachment {
    const type = /^(image|audio)\//.exec(blob.type)?.[1] ?? "file";
    const name = blob instanceof File ? blob.name : undefined;
    const attachment: Attachment = { type, name, mimeType: blob.type || "application/octet-stream", data: "" };
    this.reads.push(blob.bytes().then((bytes) => void (attachment.data = toBase64(bytes))));
    return attachment;
  }

  private refuse(reason: string): never {
    const path = this.keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
    throw new TypeError(`The ${this.subject} cannot be turned into JSON: ${this.subject}${path} ${reason}.`);
  }
}

/** `value` as plain JSON data. `subject` names it in errors. It is a promise only if a Blob must be read. */
export function toPlain(value: unknown, subject: string): unknown {
  const encoder = new Encoder(subject);
  const plain = encoder.plain(value);
  return encoder.reads.length === 0 ? plain : Promise.all(encoder.reads).then(() => plain);
}

/** A `Response` that a tool returns, from which the webhook service makes its reply. */
export async function describeResponse(response: Response): Promise<object> {
  const bytes = new Uint8Array(await response.arrayBuffer());
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  const body = text.includes("\uFFFD") ? bytes : text;
  return { type: "response", status: response.status, headers: Object.fromEntries(response.headers), body };
}

export function toJson(plain: unknown): string {
  return stringify(plain) ?? "null";
}
