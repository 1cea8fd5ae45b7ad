// Calls to the runner's broker, and the frames that carry them.
import type { HostReply } from "architect:native";
import { ops } from "./core.ts";

/** `services/lib/wire` has the same numbers. */
export const Kind = {
  Reply: 4,
  Refusal: 5,
  Log: 9,
  Call: 10,
  Abort: 11,
  Idle: 12,
  Done: 13,
  Failed: 14,
  OutOfMemory: 15,
} as const;

/** More calls than this wait here. The runner ends a run that sends more. */
const MAX_IN_FLIGHT = 128;
/** The runner refuses to read a larger frame. */
const MAX_TRANSFER_BYTES = 64 * 1024 * 1024;

const NO_BYTES: Uint8Array = new Uint8Array(0);
const { parse, stringify } = JSON;

type Frame = { kind: number; id: number; text: string; bytes: Uint8Array };
type Pending = { op: string; settle: (frame: Frame) => void };

const inFlight = new Map<number, Pending>();
const waitingTurn: (() => void)[] = [];
/** Frames that arrived while a blocking call waited for its own. */
const setAside: Frame[] = [];
let lastId = 0;
let framesSeen = 0;

export function send(kind: number, text: string, id = 0, bytes: Uint8Array = NO_BYTES): void {
  ops.op_send(kind, id, text, bytes);
}

function receive(): Frame {
  const [kind, id, text, byteLength] = ops.op_receive();
  framesSeen++;
  if (byteLength === 0) return { kind, id, text, bytes: NO_BYTES };
  let bytes = NO_BYTES;
  try {
    bytes = new Uint8Array(byteLength);
  } catch {
    send(Kind.OutOfMemory, "");
  }
  ops.op_receive_bytes(bytes);
  return { kind, id, text, bytes };
}

/** Gives up the run's turn on the CPU until the runner has an answer, or `patienceMs` has passed. */
function waitForFrame(patienceMs?: number): Frame {
  if (!ops.op_has_frame()) send(Kind.Idle, patienceMs === undefined ? "" : `${patienceMs}`, framesSeen);
  return receive();
}

function encodeCall(op: string, args: object, bytes: Uint8Array): string {
  const text = stringify({ op, args });
  if (bytes.length > MAX_TRANSFER_BYTES || text.length > MAX_TRANSFER_BYTES / 4) {
    throw new RangeError("This request is over the size limit of 64 MB of data or 16 MB of text. Send it in parts.");
  }
  return text;
}

/** `error` was made where the tool called, so that its stack names that line. */
function decodeReply<Value>({ kind, text, bytes }: Frame, error: Error): HostReply<Value> {
  if (kind === Kind.Reply) return { value: parse(text) as Value, bytes };
  throw Object.assign(error, parse(text));
}

export function call<Value>(
  op: string,
  args: object,
  bytes: Uint8Array = NO_BYTES,
  signal?: AbortSignal,
): Promise<HostReply<Value>> {
  const error = op.startsWith("fetch") ? new TypeError() : new Error();
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const text = encodeCall(op, args, bytes);
    const id = ++lastId;
    const abort = (): void => {
      if (inFlight.has(id)) send(Kind.Abort, "", id);
      reject(signal?.reason);
    };
    const settle = (frame: Frame): void => {
      signal?.removeEventListener("abort", abort);
      try {
        resolve(decodeReply<Value>(frame, error));
      } catch (refusal) {
        reject(refusal);
      }
    };
    const begin = (): void => {
      if (signal?.aborted) return;
      inFlight.set(id, { op, settle });
      send(Kind.Call, text, id, bytes);
    };
    signal?.addEventListener("abort", abort);
    if (inFlight.size < MAX_IN_FLIGHT) begin();
    else waitingTurn.push(begin);
  });
}

export function callSync<Value>(op: string, args: object, bytes: Uint8Array = NO_BYTES): HostReply<Value> {
  const id = ++lastId;
  send(Kind.Call, encodeCall(op, args, bytes), id, bytes);
  for (;;) {
    const frame = waitForFrame();
    if (frame.id === id) return decodeReply(frame, new Error());
    setAside.push(frame);
  }
}

/** The operations that have not been answered yet. */
export function unanswered(): string[] {
  return inFlight.size === 0 ? [] : Array.from(inFlight.values(), ({ op }) => op);
}

export function isAnswerDue(): boolean {
  return inFlight.size > 0;
}

/** Settles at most one call. With a patience of 0 it does not wait. */
export function dispatchAnswer(patienceMs?: number): void {
  if (patienceMs === 0 && setAside.length === 0 && !ops.op_has_frame()) return;
  const frame = setAside.shift() ?? waitForFrame(patienceMs);
  const pending = inFlight.get(frame.id);
  inFlight.delete(frame.id);
  pending?.settle(frame);
  while (inFlight.size < MAX_IN_FLIGHT && waitingTurn.length > 0) waitingTurn.shift()?.();
}

/** Settles the oldest call as the runner would. */
export function answerInRehearsal(value: unknown, bytes: Uint8Array = NO_BYTES): void {
  const [id] = inFlight.keys();
  setAside.push({ kind: Kind.Reply, id, text: stringify(value), bytes });
  dispatchAnswer();
}
