import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Badge, WaitingCount } from "../../ui/Badge";
import { Card, Empty } from "../../ui/Card";
import { NameLink, requestPath, reviewPath } from "../../ui/links";
import { Loaded, Page } from "../../ui/Page";
import { Excerpt, Mono, revealAsString, Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { RequestBadge } from "./RequestPage";

const isPending = ({ status }: Api["RequestSummary"]): boolean => status === "pending";

export function usePendingCount(): number {
  const tools = useRead("list_approval_requests", {}).data?.requests ?? [];
  const others = useRead("list_requests", {}).data?.requests ?? [];
  return tools.length + others.filter(isPending).length;
}

export function ApprovalCount(): ReactNode {
  return <WaitingCount count={usePendingCount()} />;
}

export function Inbox(): ReactNode {
  const [tools, others] = [useRead("list_approval_requests", {}), useRead("list_requests", {})];
  return (
    <Page title="Approvals" summary="A tool can touch only what a person approved for that exact code.">
      <Loaded query={tools}>
        {(ofTools) => (
          <Loaded query={others}>{({ requests }) => <Requests tools={ofTools.requests} others={requests} />}</Loaded>
        )}
      </Loaded>
    </Page>
  );
}

function Requests({ tools, others }: { tools: Api["ApprovalRequest"][]; others: Api["RequestSummary"][] }): ReactNode {
  const [pending, answered] = [others.filter(isPending), others.filter((request) => !isPending(request))];
  return (
    <>
      {tools.length + pending.length === 0 ? (
        <Empty title="Nothing awaits approval">
          When an agent asks to open a site, to publish a tool, or for a tool to reach the network, files or secrets,
          its request appears here. <Link href="/connect">Connect an agent</Link> to start.
        </Empty>
      ) : (
        <ul className="card items">
          {tools.map((request) => (
            <ToolRequest key={request.tool_name} request={request} />
          ))}
          {pending.map((request) => (
            <OtherRequest key={request.id} request={request} />
          ))}
        </ul>
      )}
      {answered.length > 0 && (
        <Card title="Other requests, answered lately" isFlush>
          <ul className="items">
            {answered.toReversed().map((request) => (
              <OtherRequest key={request.id} request={request} />
            ))}
          </ul>
        </Card>
      )}
    </>
  );
}

function OtherRequest({ request }: { request: Api["RequestSummary"] }): ReactNode {
  const href = requestPath(request.id);
  return (
    <li className="request">
      <div className="stack tight">
        <NameLink name={request.summary} href={href} />
        <span className="muted">
          asked for by <Text>{request.requested_by}</Text> <TimeAgo at={request.requested_at} />
        </span>
      </div>
      {isPending(request) ? (
        <Link className="button plain" href={href} aria-label={`Review: ${revealAsString(request.summary)}`}>
          Review
        </Link>
      ) : (
        <RequestBadge status={request.status} />
      )}
    </li>
  );
}

function ToolRequest({ request }: { request: Api["ApprovalRequest"] }): ReactNode {
  const href = reviewPath(request.tool_name);
  return (
    <li className="request">
      <div className="stack tight">
        <div className="row">
          <NameLink name={request.tool_name} href={href} />
          <Badge>v{request.version}</Badge>
          <span className="muted">
            asked for by <Text>{request.requested_by}</Text> <TimeAgo at={request.requested_at} />
          </span>
        </div>
        <Excerpt>{request.reason ?? request.description}</Excerpt>
        <div className="row chips">
          {request.capabilities.map((capability) => (
            <Mono key={capability}>{capability}</Mono>
          ))}
        </div>
      </div>
      <Link className="button plain" href={href} aria-label={`Review ${request.tool_name}`}>
        Review
      </Link>
    </li>
  );
}
