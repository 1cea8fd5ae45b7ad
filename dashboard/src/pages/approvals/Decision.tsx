import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { queryClient, useAction } from "../../api/queries";
import { useCan } from "../../api/roles";
import type { Api } from "../../api/types";
import { ActionDialog, RoleNeeded } from "../../ui/actions";
import { Button } from "../../ui/Button";
import { Card, Facts } from "../../ui/Card";
import { TextArea } from "../../ui/Field";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Mono, Prose, Text } from "../../ui/Text";

/** Both answers name the digest of `review`, which is the one on screen. */
export function Decision({ review }: { review: Api["Review"] }): ReactNode {
  const { status, rejection, digest } = review;
  const subject = { name: review.definition.name, digest };
  // It stays pending until the new status is in, so that the buttons do not come back in between.
  const approval = useAction("grant_approval", () => queryClient.invalidateQueries({ queryKey: ["review_tool"] }));
  const can = useCan();
  const needsApproval = review.capabilities.length > 0;
  const isOpen = needsApproval && (status === "needs_approval" || status === "revoked");
  // Until its tests have passed, an approved version has the same status as one whose tests failed.
  const isAsking = isOpen || approval.isPending;

  return (
    <div className="decision">
      <Card title="Decision">
        {!needsApproval && <Notice tone="neutral">This version needs no approval.</Notice>}
        {needsApproval && !isAsking && <Approved review={review} />}
        {isOpen && rejection && (
          <Notice tone="bad" title={<Text>{`Rejected by ${rejection.rejected_by}`}</Text>}>
            <Prose>{rejection.note}</Prose>
          </Notice>
        )}
        <Facts facts={{ "SHA-256 digest": <Mono>{digest}</Mono> }} />
        <ErrorNotice error={approval.error} />
        {isAsking && can("grant_approval") && (
          <>
            <p className="muted">Approving runs its tests with these capabilities, and activates it if they pass.</p>
            <div className="row fill">
              <Button look="approve" Icon={Check} isBusy={approval.isPending} onClick={() => approval.mutate(subject)}>
                Approve v{review.version}
              </Button>
              <ActionDialog
                action="reject_approval"
                args={(field) => ({ ...subject, note: field("note").trim() || undefined })}
                trigger={{ Icon: X, children: "Reject", disabled: approval.isPending }}
                title={`Reject v${review.version} of ${subject.name}`}
                description="The agent receives your note, and can change the tool and ask again."
                submit={{ look: "danger", children: "Reject" }}
              >
                <TextArea label="Note for the agent" name="note" rows={4} spellCheck />
              </ActionDialog>
            </div>
          </>
        )}
        {isOpen && !can("grant_approval") && <RoleNeeded doing="Answering" action="grant_approval" />}
      </Card>
    </div>
  );
}

function Approved({ review: { status, version, tests } }: { review: Api["Review"] }): ReactNode {
  if (status === "active")
    return (
      <Notice tone="good" title="Approved and active">
        Calls now run v{version}.
      </Notice>
    );
  return (
    <Notice tone="warn" title="Approved, but not active">
      {tests ? "It goes live only when its tests pass." : "Its tests have not ended."}
    </Notice>
  );
}
