import { type ReactNode, useState } from "react";
import { Link, useParams } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { CodeChanges, FieldChanges } from "../../code/Changes";
import { Listing } from "../../code/Listing";
import { Badge, StatusBadge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { useFilter } from "../../ui/filters";
import { reviewPath, toolPath } from "../../ui/links";
import { Notice, Warnings } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { Mono, Prose, Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { SignerDetails } from "../marketplace/Signers";
import { Contract, Packages } from "../tools/Contract";
import { TestResults } from "../tools/TestResults";
import { Capabilities } from "./Capabilities";
import { Decision } from "./Decision";

type Review = Api["Review"];

const isOtherVersion = (one: Review, other: Review): boolean =>
  one.digest !== other.digest || one.version !== other.version;

/** What the person reads is held still. Only where it stands follows the server. */
function useHeldReview(latest: Review | undefined): {
  shown: Review | undefined;
  hasChanged: boolean;
  loadLatest: () => void;
} {
  const [held, setHeld] = useState<Review>();
  const [standing, setStanding] = useState<Review>();
  if (latest && !held) setHeld(latest);
  if (latest && held && latest !== standing && !isOtherVersion(held, latest)) setStanding(latest);
  const loadLatest = (): void => setHeld(latest);
  if (!held || !latest) return { shown: held, hasChanged: false, loadLatest };

  const { status, tests, rejection, missing_secrets } = standing && !isOtherVersion(held, standing) ? standing : held;
  const hasNewReason = Boolean(latest.request?.reason) && latest.request?.reason !== held.request?.reason;
  return {
    shown: { ...held, status, tests, rejection, missing_secrets },
    hasChanged: isOtherVersion(held, latest) || hasNewReason,
    loadLatest,
  };
}

export function ReviewPage(): ReactNode {
  const { name } = useParams<{ name: string }>();
  // Not cached, so that what is held is never left over from an earlier visit.
  const query = useRead("review_tool", { name }, { gcTime: 0 });
  const { shown, hasChanged, loadLatest } = useHeldReview(query.data);
  return (
    <Page
      title={name}
      parent={{ label: "Approvals", href: "/approvals" }}
      badges={
        shown && (
          <>
            <Badge>v{shown.version}</Badge>
            <StatusBadge status={shown.status} />
          </>
        )
      }
      summary={shown && <Prose>{shown.definition.description}</Prose>}
      actions={
        <Link className="button plain" href={toolPath(name)}>
          Open the tool
        </Link>
      }
    >
      {hasChanged && (
        <div className="pinned">
          <Notice
            tone="warn"
            title="This has changed since you opened it"
            action={<Button onClick={loadLatest}>Load the new version</Button>}
          >
            You are still looking at what you opened. If the code is no longer the same, approving it will be refused.
          </Notice>
        </div>
      )}
      <NextReview />
      <Loaded query={query}>{() => shown && <ReviewBody key={shown.digest} review={shown} />}</Loaded>
    </Page>
  );
}

function ReviewBody({ review }: { review: Review }): ReactNode {
  const { definition, last_approved: approved, warnings, missing_secrets: missing } = review;
  return (
    <div className="with-aside">
      <div className="stack">
        <Warnings title="Look closely" warnings={warnings} />
        {missing.length > 0 && (
          <Notice
            tone="info"
            action={
              <Link className="button plain" href="/secrets">
                Go to secrets
              </Link>
            }
          >
            It uses secrets that nobody has entered: <Mono>{missing.join(", ")}</Mono>
          </Notice>
        )}
        <Capabilities review={review} />
        {approved ? (
          <>
            <CodeChanges before={approved.code} after={definition.code} since={`v${approved.version}`} />
            <FieldChanges changes={approved.changes} since={`v${approved.version}`} />
          </>
        ) : (
          <Card title="Code" aside="No other version is approved" isFlush>
            <Listing code={definition.code} />
          </Card>
        )}
        <Packages packages={review.pins.bundle?.packages} />
        <Contract definition={definition} pins={review.pins} />
      </div>
      <div className="stack">
        <Timeline review={review} />
        {review.origin && <Origin origin={review.origin} />}
        <TestResults report={review.tests} />
        <Decision review={review} />
      </div>
    </div>
  );
}

/** An import can save several tools that need approval. The address names those that follow this one. */
function NextReview(): ReactNode {
  const [next, ...rest] = useFilter("next")[0]?.split(",") ?? [];
  if (!next) return null;
  const action = (
    <Link className="button plain" href={reviewPath(next, rest)}>
      Review the next
    </Link>
  );
  return (
    <Notice tone="info" action={action}>
      After this one, review <Mono>{[next, ...rest].join(", ")}</Mono>.
    </Notice>
  );
}

function Origin({ origin: { marketplace, signer } }: { origin: Api["ReviewedOrigin"] }): ReactNode {
  return (
    <Card title="Origin">
      <p>
        <Text>
          {marketplace ? `Installed from ${marketplace}` : "Imported from a file, or bundled with another tool"}
        </Text>
      </p>
      <SignerDetails fingerprint={signer.fingerprint} />
    </Card>
  );
}

function Timeline({ review }: { review: Review }): ReactNode {
  const { request, last_approved: approved } = review;
  return (
    <Card title="Request">
      <ol className="timeline">
        {approved && (
          <Step who={approved.approved_by} did={`approved v${approved.version}`} at={approved.approved_at} />
        )}
        <Step who={review.saved_by} did={`saved v${review.version}`} at={review.saved_at} />
        {request && (
          <Step who={request.requested_by} did="asked for approval" at={request.requested_at}>
            {request.reason && (
              <blockquote>
                <Prose>{request.reason}</Prose>
              </blockquote>
            )}
          </Step>
        )}
      </ol>
    </Card>
  );
}

function Step({ who, did, at, children }: { who: string; did: string; at: string; children?: ReactNode }): ReactNode {
  return (
    <li>
      <strong>
        <Text>{who}</Text>
      </strong>{" "}
      {did}{" "}
      <span className="muted">
        <TimeAgo at={at} />
      </span>
      {children}
    </li>
  );
}
