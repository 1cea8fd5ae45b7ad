import type { UseQueryResult } from "@tanstack/react-query";
import { ChevronLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";
import { ErrorNotice } from "./Notice";
import { revealAsString, Text } from "./Text";

interface PageProps {
  title: string;
  parent?: { label: string; href: string };
  badges?: ReactNode;
  summary?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, badges, summary, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${revealAsString(title)} · Architect`;
  }, [title]);
  return (
    <>
      <header className="page-header">
        <div>
          {parent && (
            <Link className="parent-link" href={parent.href}>
              <ChevronLeft />
              {parent.label}
            </Link>
          )}
          <div className="row">
            <h1>
              <Text>{title}</Text>
            </h1>
            {badges}
          </div>
          {summary && <div className="muted">{summary}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Loading(): ReactNode {
  return (
    <p className="loading" aria-busy="true">
      Loading…
    </p>
  );
}

/** A failed refetch keeps what was on screen, so that nobody loses a half-filled form to it. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  return (
    <>
      <ErrorNotice error={query.error} />
      {query.data === undefined ? !query.error && <Loading /> : children(query.data)}
    </>
  );
}
