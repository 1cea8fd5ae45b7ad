// A request for anything but a tool's approval. The server says what it is for, so one page serves every kind.
import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { useParams } from "wouter";
import { queryClient, useAction, useRead } from "../../api/queries";
import { useCan } from "../../api/roles";
import type { Api } from "../../api/types";
import { Listing } from "../../code/Listing";
import { ActionDialog, RoleNeeded } from "../../ui/actions";
import { Badge, type Tone } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { TextArea } from "../../ui/Field";
import { ErrorNotice, Notice, Warnings } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { Prose, Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";

type Request = Api["RequestReview"];

const STANDINGS: Record<Api["ConsentStatus"], { tone: Tone; label: string }> = {
  pending: { tone: "warn", label: "Needs approval" },
  approved: { tone: "info", label: "Being carried out" },
  done: { tone: "good", label: "Done" },
  rejected: { tone: "bad", label: "Rejected" },
};

export function RequestBadge({ status }: { status: Api["ConsentStatus"] }): ReactNode {
  return <Badge tone={STANDINGS[status].tone}>{STANDINGS[status].label}</Badge>;
}

export function RequestPage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  // The id stands for the exact content, so only where the request stands can change.
  const query = useRead("review_request", { id });
  const request = query.data;
  return (
    <Page
      title="Request"
      parent={{ label: "Approvals", href: "/approvals" }}
      badges={request && <RequestBadge status={request.status} />}
      summary={
        request && (
          <>
            Asked for by <Text>{request.requested_by}</Text> <TimeAgo at={request.requested_at} />
          </>
        )
      }
    >
      <Loaded query={query}>
        {(loaded) => (
          <div className="with-aside">
            <div className="stack">
              <Card title="What approving it does">
                <Prose>{loaded.summary}</Prose>
              </Card>
              <Warnings title="Look closely" warnings={loaded.warnings} />
              {loaded.sections.map(({ title, text }, index) => (
                <Card key={index} title={<Text>{title}</Text>} isFlush>
                  <Listing code={text} language="text" isNumbered />
                </Card>
              ))}
            </div>
            <div className="stack">
              <Answer request={loaded} />
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Answer({ request }: { request: Request }): ReactNode {
  const { id, status, outcome } = request;
  // It stays pending until the new status is in, so that the buttons do not come back in between.
  const approval = useAction("answer_request", () => queryClient.invalidateQueries({ queryKey: ["review_request"] }));
  const mayAnswer = useCan()("answer_request");
  const isOpen = status === "pending";
  return (
    <div className="decision">
      <Card title="Decision">
        {!isOpen && <Answered request={request} />}
        {isOpen && outcome && (
          <Notice tone="bad" title="It was approved, but could not be carried out">
            <Prose>{outcome}</Prose>
          </Notice>
        )}
        {isOpen && approval.error?.message !== outcome && <ErrorNotice error={approval.error} />}
        {isOpen && !mayAnswer && <RoleNeeded doing="Answering" action="answer_request" />}
        {isOpen && mayAnswer && (
          <>
            <p className="muted">Approving carries it out at once.</p>
            <div className="row fill">
              <Button
                look="approve"
                Icon={Check}
                isBusy={approval.isPending}
                onClick={() => approval.mutate({ id, approve: true })}
              >
                Approve
              </Button>
              <ActionDialog
                action="answer_request"
                args={(field) => ({ id, approve: false, note: field("note") })}
                trigger={{ Icon: X, children: "Reject", disabled: approval.isPending }}
                title="Reject the request"
                description="The agent receives your note."
                submit={{ look: "danger", children: "Reject" }}
                onDone={() => undefined}
              >
                <TextArea label="Note for the agent" name="note" rows={4} spellCheck />
              </ActionDialog>
            </div>
          </>
        )}
      </Card>
    </div>
  );
}

function Answered({ request: { status, answered_by: who, outcome } }: { request: Request }): ReactNode {
  const title = `${status === "rejected" ? "Rejected" : "Approved"} by ${who}`;
  return (
    <Notice tone={STANDINGS[status].tone} title={<Text>{title}</Text>}>
      <Prose>{status === "approved" ? "It is being carried out." : outcome}</Prose>
    </Notice>
  );
}
