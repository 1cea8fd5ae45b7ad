import { useRead } from "./queries";
import type { ActionName, Api } from "./types";

/** Filled in from the OpenAPI file by the build. */
declare const ACTION_ROLES: Record<ActionName, Api["Role"]>;
const actionRoles = ACTION_ROLES;

/** Each role can do all that those before it can. */
export const ROLES: Record<Api["Role"], string> = {
  peer: "only reads the local marketplace",
  viewer: "reads tools, runs and records",
  agent: "also builds and runs tools",
  approver: "also approves",
  admin: "also manages access",
};

const rank = (role: Api["Role"]): number => Object.keys(ROLES).indexOf(role);

export const roleFor = (action: ActionName): Api["Role"] => actionRoles[action];

export function useActor(): Api["Actor"] | undefined {
  return useRead("get_connection", {}, { staleTime: Infinity }).data?.actor;
}

/** Only decides what is offered. The server decides what is allowed. */
export function useCan(): (action: ActionName) => boolean {
  const actor = useActor();
  return (action) => actor !== undefined && rank(actor.role) >= rank(roleFor(action));
}
