import type { ReactNode } from "react";
import { Link } from "wouter";
import { Text } from "./Text";

export const toolPath = (name: string, tab?: string): string =>
  `/tools/${encodeURIComponent(name)}${tab ? `/${tab}` : ""}`;
export const reviewPath = (name: string): string => `/approvals/${encodeURIComponent(name)}`;
export const runPath = (id: string): string => `/runs/${encodeURIComponent(id)}`;

export function NameLink({ name, href }: { name: string; href?: string }): ReactNode {
  return (
    <Link className="name" href={href ?? toolPath(name)}>
      <Text>{name}</Text>
    </Link>
  );
}

export function ToolLinks({ names }: { names: string[] }): ReactNode {
  if (names.length === 0) return <span className="muted">No tool</span>;
  return (
    <span className="row">
      {names.map((name) => (
        <NameLink key={name} name={name} />
      ))}
    </span>
  );
}
