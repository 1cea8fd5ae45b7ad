import { LogOut, Menu, Moon, Sun } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { Link, useLocation } from "wouter";
import { signOut } from "../api/client";
import { useLiveUpdates } from "../api/live";
import { useActor, useCan } from "../api/roles";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Text } from "../ui/Text";
import { Toast, toastError } from "../ui/Toast";
import { Brand } from "./Brand";
import { NAV_GROUPS, PAGES } from "./pages";
import { chooseTheme, useTheme } from "./theme";

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const isLive = useLiveUpdates();
  const [path] = useLocation();
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);

  // As after a page load: the keyboard and screen readers start at the new content.
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
    window.scrollTo(0, 0);
  }, [path]);

  const crashed = (
    <Notice tone="bad" title="This page could not be shown">
      Reload it. The server may have been updated since it was opened.
    </Notice>
  );
  return (
    <div className="shell">
      <a className="skip-link" href="#content">
        Skip to content
      </a>
      <header className="sidebar" data-open={isMenuOpen}>
        <div className="row spread">
          <Brand />
          <Button
            look="quiet"
            className="menu-button"
            Icon={Menu}
            aria-label="Menu"
            aria-expanded={isMenuOpen}
            onClick={() => setMenuOpen(!isMenuOpen)}
          />
        </div>
        <Navigation path={path} onNavigate={() => setMenuOpen(false)} />
        <Account />
      </header>
      <main id="content" ref={main} tabIndex={-1}>
        {!isLive && (
          <Notice tone="warn" title="The connection to the server is lost">
            What you see may be out of date. Trying again…
          </Notice>
        )}
        <ErrorBoundary fallback={crashed} resetKeys={[path]}>
          {children}
        </ErrorBoundary>
      </main>
      <Toast />
    </div>
  );
}

function Navigation({ path, onNavigate }: { path: string; onNavigate: () => void }): ReactNode {
  const can = useCan();
  const section = path.startsWith("/requests/") ? "/approvals" : `/${path.split("/")[1]}`;
  return (
    <nav aria-label="Main">
      {NAV_GROUPS.map((group) => (
        <div key={group} className="nav-group">
          <p>{group}</p>
          {PAGES.map(
            ({ path: href, nav }) =>
              nav?.group === group &&
              (!nav.needs || can(nav.needs)) && (
                <Link key={href} href={href} aria-current={href === section ? "page" : undefined} onClick={onNavigate}>
                  <nav.Icon />
                  {nav.label} {nav.Count && <nav.Count />}
                </Link>
              ),
          )}
        </div>
      ))}
    </nav>
  );
}

function Account(): ReactNode {
  const actor = useActor();
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  return (
    <div className="account">
      <div>
        <strong>
          <Text>{actor?.name}</Text>
        </strong>
        <small>{actor?.role}</small>
      </div>
      <Button
        look="quiet"
        Icon={otherTheme === "dark" ? Moon : Sun}
        aria-label={`Use the ${otherTheme} theme`}
        onClick={() => chooseTheme(otherTheme)}
      />
      <Button look="quiet" Icon={LogOut} aria-label="Sign out" onClick={() => signOut().catch(toastError)} />
    </div>
  );
}
