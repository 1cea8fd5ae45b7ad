// What /proc shows of the processes that a test's own server started.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { eventually } from "./system.mjs";

/** A process may end at any moment, and then reads as `fallback`. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes(error.code)) return fallback;
    throw error;
  }
}

/** The fields of /proc/PID/status. */
export function statusOf(pid) {
  const text = unlessGone(() => readFileSync(`/proc/${pid}/status`, "utf8"), "");
  return Object.fromEntries([...text.matchAll(/^(\w+):\s*(.*)$/gm)].map(([, name, value]) => [name, value]));
}

export const isAlive = (pid) => /^[^ZX]/.test(statusOf(pid).State ?? "");

export function childrenOf(parent) {
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  return pids.filter((pid) => statusOf(pid).PPid === `${parent}` && isAlive(pid));
}

/** A server starts nsjail, which starts a worker, which forks the runs. Spare runs are among them. */
export function jailsOf(server) {
  const nsjails = childrenOf(server);
  const workers = nsjails.flatMap(childrenOf);
  const runs = workers.flatMap(childrenOf);
  return { nsjails, workers, runs, all: [...nsjails, ...workers, ...runs] };
}

function cpuTicksOf(pid) {
  const stat = unlessGone(() => readFileSync(`/proc/${pid}/stat`, "utf8"), "");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13);
  return Number(user) + Number(system);
}

/** The run that is in an endless loop: no other uses a tenth of a second of CPU. */
export function spinningRunOf(server) {
  return eventually(() => {
    const spinning = jailsOf(server).runs.find((pid) => cpuTicksOf(pid) >= 10);
    assert.ok(spinning, "no run is spinning");
    return spinning;
  });
}

export function untilGone(pids) {
  return eventually(() => assert.deepEqual(pids.filter(isAlive), []));
}
