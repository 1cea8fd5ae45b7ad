import type { SqlValue } from "architect:native";
import { toBuffer } from "./bytes.ts";
import { codedError } from "./errors.ts";

export type Value = null | number | bigint | string | Uint8Array;

export function toSqlValue(value: unknown, parameter: string | number): SqlValue {
  if (value === null || typeof value === "number" || typeof value === "string") return value;
  if (ArrayBuffer.isView(value)) return { hex: toBuffer(value).toString("hex") };
  if (typeof value !== "bigint") {
    const message = `Provided value cannot be bound to SQLite parameter ${parameter}.`;
    throw codedError("ERR_INVALID_ARG_TYPE", message, TypeError);
  }
  if (BigInt.asIntN(64, value) === value) return { bigint: String(value) };
  throw codedError("ERR_INVALID_ARG_VALUE", "BigInt value is too large to bind.", TypeError);
}

export function fromSqlValue(value: SqlValue, readsBigInts: boolean): Value {
  if (typeof value === "number") return readsBigInts && Number.isSafeInteger(value) ? BigInt(value) : value;
  if (value === null || typeof value === "string") return value;
  if ("hex" in value) return new Uint8Array(toBuffer(value.hex, "hex"));
  if (readsBigInts) return BigInt(value.bigint);
  const message = `Value is too large to be represented as a JavaScript number: ${value.bigint}. Use setReadBigInts(true).`;
  throw codedError("ERR_OUT_OF_RANGE", message, RangeError);
}
