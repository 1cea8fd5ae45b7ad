// Follows the server's event stream, and refetches what is on screen when a counter moves.
import type { Query } from "@tanstack/react-query";
import { createParser } from "eventsource-parser";
import { useEffect, useState, useSyncExternalStore } from "react";
import { requestApi } from "./client";
import { queryClient } from "./queries";
import { isUnfinished } from "./runs";
import type { ActionName, Api } from "./types";

interface Counters {
  runs: number;
  changes: number;
}

const RECONNECT_MS = 2000;
const RUN_TOTALS = new Set<unknown>([
  "get_overview",
  "get_tool_stats",
  "get_audit_logs",
  "list_schedules",
  "list_webhooks",
  "list_pipelines",
] satisfies ActionName[]);

/** A run has a refresher of its own. The others ask GitHub each time, which has a rate limit. */
const NOT_FOLLOWED = new Set<unknown>(["get_run", "marketplace_read", "marketplace_updates"] satisfies ActionName[]);

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** The first call refetches at once. Calls during the rest that follows make one more round between them. */
function refresher(restMs: number, predicate: (query: Query) => boolean): () => Promise<void> {
  let [isWanted, isBusy] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    while (isWanted) {
      const start = performance.now();
      // A request already under way may have been answered before the change.
      await queryClient.refetchQueries({ predicate, fetchStatus: "fetching" }, { cancelRefetch: false });
      isWanted = false;
      await queryClient.invalidateQueries({ predicate });
      // A slow server gets a longer rest.
      await sleep(Math.max(restMs, Math.min(performance.now() - start, 2000)));
    }
    isBusy = false;
  };
}

function showsChangingRuns({ queryKey: [action], state }: Query): boolean {
  if (action !== "get_run") return action === "list_runs";
  const run = state.data as Api["RunDetail"] | undefined;
  return !run || [run, ...(run.calls ?? [])].some(isUnfinished);
}

const refreshRuns = refresher(150, showsChangingRuns);
const refreshRunTotals = refresher(2000, ({ queryKey }) => RUN_TOTALS.has(queryKey[0]));
// Apart from the rest, so that a slow marketplace holds nothing else up.
const showsOffers = ({ queryKey }: Query): boolean => queryKey[0] === "marketplace_browse";
const refreshOffers = refresher(2000, showsOffers);
const refreshTheRest = refresher(400, (query) => !NOT_FOLLOWED.has(query.queryKey[0]) && !showsOffers(query));

async function followEvents(signal: AbortSignal, onOpen: () => void): Promise<void> {
  const response = await requestApi("events", { signal });
  onOpen();
  let last: Counters | undefined;
  const parser = createParser({
    onEvent({ data }) {
      const now: Counters = JSON.parse(data);
      if (now.runs !== last?.runs) void Promise.all([refreshRuns(), refreshRunTotals()]);
      if (now.changes !== last?.changes) void Promise.all([refreshTheRest(), refreshOffers()]);
      last = now;
    },
  });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) parser.feed(chunk.value);
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** Gives whether the stream is up. Hidden tabs let go of it, since a browser allows six connections to a server. */
export function useLiveUpdates(): boolean {
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const [isLive, setLive] = useState(true);
  useEffect(() => {
    if (isHidden) return;
    const controller = new AbortController();
    async function stayConnected(signal: AbortSignal): Promise<void> {
      while (!signal.aborted) {
        await followEvents(signal, () => setLive(true)).catch(() => signal.aborted || setLive(false));
        await sleep(RECONNECT_MS);
      }
    }
    void stayConnected(controller.signal);
    return () => controller.abort();
  }, [isHidden]);
  return isLive;
}
