import type { ReactNode } from "react";
import { Link } from "wouter";
import { Text } from "./Text";

export const toolPath = (name: string, tab?: string): string =>
  `/tools/${encodeURIComponent(name)}${tab ? `/${tab}` : ""}`;
export const requestPath = (id: string): string => `/requests/${encodeURIComponent(id)}`;
export const entryPath = ({ id, marketplace }: { id: string; marketplace: string }): string =>
  `/marketplace/entry?${new URLSearchParams({ id, from: marketplace })}`;
export const runPath = (id: string): string => `/runs/${encodeURIComponent(id)}`;
export const schedulePath = (id: string): string => `/schedules/${encodeURIComponent(id)}`;
export const webhookPath = (id: string): string => `/webhooks/${encodeURIComponent(id)}`;
export const pipelinePath = (name: string): string => `/pipelines/${encodeURIComponent(name)}`;

/** `next` are the tools to review after it. */
export const reviewPath = (name: string, next: string[] = []): string =>
  `/approvals/${encodeURIComponent(name)}${next.length > 0 ? `?next=${next.map(encodeURIComponent).join(",")}` : ""}`;

/** A run's source is the id of a schedule or a webhook, or names a continuous pipeline. */
export function sourcePath(source: string): string {
  if (source.startsWith("continuous_")) return pipelinePath(source.replace("continuous_", ""));
  return source.startsWith("wh_") ? webhookPath(source) : schedulePath(source);
}

/** Where a tool's name would be, records have "pipeline:NAME" for a pipeline and "batch:TOOL" for a batch. */
export const pipelineOf = (name: string): string | undefined => /^pipeline:(.+)/.exec(name)?.[1];

function pathOfName(name: string): string {
  // An agent's action in the browser has runs, and no page of its own.
  if (name.startsWith("browser:")) return `/runs?${new URLSearchParams({ tool: name })}`;
  const pipeline = pipelineOf(name);
  return pipeline ? pipelinePath(pipeline) : toolPath(name.replace(/^batch:/, ""));
}

export function NameLink({ name, href }: { name: string; href?: string }): ReactNode {
  return (
    <Link className="name" href={href ?? pathOfName(name)}>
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
