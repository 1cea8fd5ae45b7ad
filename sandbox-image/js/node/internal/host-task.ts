// Work that talks to the broker is written once, as a generator, and run either blocking or asynchronously.
import { call, callSync, type HostCalls, type HostReply } from "architect:native";

type Request = Parameters<typeof call<keyof HostCalls>>;
export type Task<Result> = Generator<Request, Result, unknown>;

export function* ask<Op extends keyof HostCalls>(
  op: Op,
  args: HostCalls[Op]["args"],
  bytes?: Uint8Array,
): Task<HostReply<HostCalls[Op]["value"]>> {
  return (yield [op, args, bytes]) as HostReply<HostCalls[Op]["value"]>;
}

export function runSync<Result>(task: Task<Result>): Result {
  let step = task.next();
  while (!step.done) {
    let reply: unknown;
    try {
      reply = callSync(...step.value);
    } catch (error) {
      step = task.throw(error);
      continue;
    }
    step = task.next(reply);
  }
  return step.value;
}

export async function runAsync<Result>(task: Task<Result>): Promise<Result> {
  let step = task.next();
  while (!step.done) {
    step = await call(...step.value).then(
      (reply) => task.next(reply),
      (error) => task.throw(error),
    );
  }
  return step.value;
}
