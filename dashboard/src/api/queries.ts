import { QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import type { UseMutationResult, UseQueryOptions, UseQueryResult } from "@tanstack/react-query";
import { callAction, sessionKey } from "./client";
import type { ActionName, Args, Reply } from "./types";

// The server is often on this machine, so it may be there when the browser counts itself offline.
export const queryClient = new QueryClient({
  defaultOptions: {
    // The event stream says when data is out of date.
    queries: { networkMode: "always", retry: false, refetchOnWindowFocus: false, staleTime: 1000 },
    // Arguments and replies can hold secrets, so none is kept.
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

// What one person fetched is not for the next.
sessionKey.subscribe(() => queryClient.removeQueries());

type ReadOptions<Name extends ActionName> = Omit<UseQueryOptions<Reply<Name>>, "queryKey" | "queryFn">;

/** The reply of an action that only reads, kept up to date. */
export function useRead<Name extends ActionName>(
  name: Name,
  args: Args<Name>,
  options?: ReadOptions<Name>,
): UseQueryResult<Reply<Name>> {
  return useQuery({ queryKey: [name, args], queryFn: () => callAction(name, args), ...options });
}

export function useAction<Name extends ActionName>(
  name: Name,
  onDone?: (reply: Reply<Name>) => void | Promise<void>,
): UseMutationResult<Reply<Name>, Error, Args<Name>> {
  return useMutation({
    mutationFn: (args: Args<Name>) => callAction(name, args),
    onSuccess: (reply) => onDone?.(reply),
  });
}
