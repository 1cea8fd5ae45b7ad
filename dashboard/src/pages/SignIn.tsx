import { useMutation } from "@tanstack/react-query";
import { type ReactNode, type SubmitEvent, useEffect } from "react";
import { navigate } from "wouter/use-browser-location";
import { callAction, signIn } from "../api/client";
import { Brand } from "../app/Brand";
import { stored } from "../app/stored";
import { Button } from "../ui/Button";
import { Input } from "../ui/Field";
import { ErrorNotice } from "../ui/Notice";
import { Page } from "../ui/Page";

export const SIGN_IN_PATH = "/sign-in";

/** A sign-in link replaces the address, often in another tab, so the page that was asked for is kept here. */
const wantedPage = stored("architect.wanted-page");

async function signInAndContinue(credential: Parameters<typeof signIn>[0]): Promise<void> {
  await signIn(credential);
  const wanted = wantedPage.get();
  wantedPage.set(null);
  if (location.pathname === SIGN_IN_PATH) navigate(wanted ?? "/", { replace: true });
  const isFirstVisit = (await callAction("list_tools", { limit: 1 })).total === 0;
  if (isFirstVisit && location.pathname === "/") navigate("/connect", { replace: true });
}

export function SignIn(): ReactNode {
  const { mutate, error, isPending } = useMutation({ mutationFn: signInAndContinue });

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
        <Page title="Sign in" summary="Run this where Architect is installed, and open the link that it prints:">
          <code className="command">architect dashboard</code>
          <form className="stack" onSubmit={onSubmit}>
            <Input
              label="Or use a token"
              name="token"
              type="password"
              required
              hint="An access token, or the value of DASHBOARD_SECRET."
            />
            <ErrorNotice error={error} />
            <Button type="submit" look="primary" isBusy={isPending}>
              Sign in
            </Button>
          </form>
        </Page>
      </div>
    </main>
  );
}
