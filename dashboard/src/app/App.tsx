import { type ReactNode, useSyncExternalStore } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { sessionKey } from "../api/client";
import { SIGN_IN_PATH, SignIn } from "../pages/SignIn";
import { Empty } from "../ui/Card";
import { Page } from "../ui/Page";
import { PAGES } from "./pages";
import { Shell } from "./Shell";

export function App(): ReactNode {
  const key = useSyncExternalStore(sessionKey.subscribe, sessionKey.get);
  const [path] = useLocation();
  // The address stays as it is, so signing in leads to the page that was asked for.
  if (key === null || path === SIGN_IN_PATH) return <SignIn />;
  return (
    <Shell key={key}>
      <Switch>
        {PAGES.map((page) => (
          <Route key={page.path} path={page.path}>
            {(params: Record<string, string | undefined>) => (
              <page.Component key={params.name ?? params.id ?? page.path} />
            )}
          </Route>
        ))}
        <Route>
          <Page title="Page not found">
            <Empty title="There is nothing at this address">
              Go to the <Link href="/">overview</Link>.
            </Empty>
          </Page>
        </Route>
      </Switch>
    </Shell>
  );
}
