import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Badge, WaitingCount } from "../../ui/Badge";
import { Empty } from "../../ui/Card";
import { NameLink, reviewPath } from "../../ui/links";
import { Loaded, Page } from "../../ui/Page";
import { Excerpt, Mono, Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";

export function ApprovalCount(): ReactNode {
  return <WaitingCount count={useRead("list_approval_requests", {}).data?.requests.length} />;
}

export function Inbox(): ReactNode {
  const inbox = useRead("list_approval_requests", {});
  return (
    <Page title="Approvals" summary="A tool can touch only what a person approved for that exact code.">
      <Loaded query={inbox}>
        {({ requests }) =>
          requests.length === 0 ? (
            <Empty title="Nothing awaits approval">
              When an agent asks for a tool to reach the network, files or secrets, its request appears here.{" "}
              <Link href="/connect">Connect an agent</Link> to start.
            </Empty>
          ) : (
            <ul className="card items">
              {requests.map((request) => (
                <Request key={request.tool_name} request={request} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  );
}

function Request({ request }: { request: Api["ApprovalRequest"] }): ReactNode {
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
