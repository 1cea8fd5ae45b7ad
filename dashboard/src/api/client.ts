import { stored } from "../app/stored";
import type { ActionName, Api, Args, Reply } from "./types";

/** The half of the session that the page holds. The other is an HttpOnly cookie. */
export const sessionKey = stored("architect.csrf-token");

export const hasCode = (error: unknown, code: Api["ErrorCode"]): boolean =>
  error instanceof Error && error.cause === code;

async function send(path: string, request: RequestInit): Promise<Response> {
  const response = await fetch(path, request).catch((cause: unknown) => {
    throw new Error("The server cannot be reached. Check that Architect is running.", { cause });
  });
  if (response.ok) return response;
  const body: Partial<Api["Error"]> = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server answered ${response.status}.`, { cause: body.code });
}

const post = (body: unknown): RequestInit => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});

export async function requestApi(path: string, request: RequestInit): Promise<Response> {
  const key = sessionKey.get();
  try {
    return await send(`/api/${path}`, { ...request, headers: { ...request.headers, "x-csrf-token": key ?? "" } });
  } catch (error) {
    // A late refusal of an old session must not end a newer one.
    if (hasCode(error, "unauthenticated") && sessionKey.get() === key) sessionKey.set(null);
    throw error;
  }
}

export async function callAction<Name extends ActionName>(name: Name, args: Args<Name>): Promise<Reply<Name>> {
  return await (await requestApi(`actions/${name}`, post(args))).json();
}

export async function signInMethods(): Promise<{ oidc: boolean }> {
  return await (await send("/sign-in/methods", {})).json();
}

export async function signIn(credential: { link: string } | { token: string }): Promise<void> {
  const reply: { csrf_token: string } = await (await send("/sign-in", post(credential))).json();
  sessionKey.set(reply.csrf_token);
}

export async function signOut(): Promise<void> {
  await requestApi("session", { method: "DELETE" });
  sessionKey.set(null);
}
