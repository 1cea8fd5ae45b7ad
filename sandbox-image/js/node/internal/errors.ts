export type CodedError = Error & { code?: string | number };

export function codedError(code: string, message: string, Kind: new (message: string) => Error = Error): CodedError {
  return Object.assign(new Kind(message), { code });
}

export function errorCode(error: unknown): string | number | undefined {
  return (error as CodedError | undefined)?.code;
}

export function invalidType(name: string, expected: string, value: unknown): CodedError {
  const received = value == null ? String(value) : `type ${typeof value}`;
  const message = `The "${name}" argument must be ${expected}. Received ${received}`;
  return codedError("ERR_INVALID_ARG_TYPE", message, TypeError);
}

export function checkInteger(name: string, value: number, min: number, max: number): void {
  if (typeof value !== "number") throw invalidType(name, "of type number", value);
  if (Number.isInteger(value) && value >= min && value <= max) return;
  const message = `The value of "${name}" must be an integer from ${min} to ${max}. Received ${value}`;
  throw codedError("ERR_OUT_OF_RANGE", message, RangeError);
}

export function abortError(signal: AbortSignal): CodedError {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

/** Functions that can be imported, and that say what to use instead when called. */
export function unavailable(moduleName: string, names: string[], advice: string): Record<string, () => never> {
  const refusal = (name: string): (() => never) =>
    function refuse(): never {
      const message = `${moduleName}.${name} is not available in this sandbox. ${advice}`;
      throw codedError("ERR_FEATURE_UNAVAILABLE_ON_PLATFORM", message);
    };
  return Object.fromEntries(names.map((name) => [name, refusal(name)]));
}
