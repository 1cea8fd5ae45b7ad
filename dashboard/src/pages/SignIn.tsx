import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, type SubmitEvent, useEffect } from "react";
import { navigate } from "wouter/use-browser-location";
import { callAction, hasCode, signIn, signInMethods } from "../api/client";
import { Brand } from "../app/Brand";
import { stored } from "../app/stored";
import { Button } from "../ui/Button";
import { Input } from "../ui/Field";
import { useFilter } from "../ui/filters";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Page } from "../ui/Page";

export const SIGN_IN_PATH = "/sign-in";

/** A sign-in link replaces the address, often in another tab, so the page that was asked for is kept here. */
const wantedPage = stored("architect.wanted-page");

/** By the word with which the server sends the browser back. Nothing of the address itself is shown. */
const SINGLE_SIGN_ON_FAILURES = new Map([
  ["no_role", "Your account has no role in Architect. Ask whoever runs it to give you one."],
  ["refused", "The identity provider refused the sign-in, or it was cancelled there."],
  ["expired", "The sign-in took more than ten minutes, or was started in another browser. Try again."],
  ["provider", "The identity provider could not be reached, or its answer was not valid. The server's log says more."],
]);

async function signInAndContinue(credential: Parameters<typeof signIn>[0]): Promise<void> {
  await signIn(credential);
  const wanted = wantedPage.get();
  wantedPage.set(null);
  if (location.pathname === SIGN_IN_PATH) navigate(wanted ?? "/", { replace: true });
  const isFirstVisit = (await callAction("list_tools", { limit: 1 })).total === 0;
  if (isFirstVisit && location.pathname === "/") navigate("/connect", { replace: true });
}

export function SignIn(): ReactNode {
  const { mutate, error, isPending, isIdle } = useMutation({ mutationFn: signInAndContinue });
  const methods = useQuery({ queryKey: ["sign-in-methods"], queryFn: signInMethods });
  const failure = SINGLE_SIGN_ON_FAILURES.get(useFilter("error")[0] ?? "");

  useEffect(() => {
    const { pathname, search } = location;
    if (pathname !== SIGN_IN_PATH) return wantedPage.set(pathname === "/" ? null : pathname + search);
    function redeemLink(): void {
      const link = location.hash.slice(1);
      if (!link) return;
      history.replaceState(null, "", SIGN_IN_PATH);
      mutate({ link });
    }
    redeemLink();
    window.addEventListener("hashchange", redeemLink);
    return () => window.removeEventListener("hashchange", redeemLink);
  }, [mutate]);

  function onSubmit(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    mutate({ token: new FormData(event.currentTarget).get("token") as string });
  }

  return (
    <main className="sign-in">
      <Brand />
      <div className="card stack padded">
        <Page title="Sign in">
          {failure && isIdle && (
            <Notice tone="bad" title="Single sign-on failed">
              {failure}
            </Notice>
          )}
          {methods.data?.oidc && (
            <a className="button primary" href="/oidc/start">
              Use single sign-on
            </a>
          )}
          <div className="stack tight">
            <p className="muted">
              {methods.data?.oidc ? "Or run" : "Run"} this where Architect is installed, and open the link that it
              prints:
            </p>
            <code className="command">architect dashboard</code>
          </div>
          <form className="stack" onSubmit={onSubmit}>
            <Input
              label="Or use a token"
              name="token"
              type="password"
              required
              hint="An access token, or the value of DASHBOARD_SECRET."
            />
            {hasCode(error, "too_many") ? <TooManyFailures /> : <ErrorNotice error={error} />}
            <Button type="submit" look={methods.data?.oidc ? "plain" : "primary"} isBusy={isPending}>
              Sign in
            </Button>
          </form>
        </Page>
      </div>
    </main>
  );
}

function TooManyFailures(): ReactNode {
  return (
    <Notice tone="bad" title="Too many failed sign-ins from this address">
      For up to a minute, DASHBOARD_SECRET is not accepted from it. A valid access token or a new link still works.
    </Notice>
  );
}
