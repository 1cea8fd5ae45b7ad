import type { ReactNode } from "react";
import { useLocation, useParams } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { RemoveDialog } from "../../ui/actions";
import { Card, Empty, Facts } from "../../ui/Card";
import { CopyButton } from "../../ui/CopyButton";
import { formatCount } from "../../ui/format";
import { NameLink, webhookPath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Mono, Text } from "../../ui/Text";
import { ExactTime } from "../../ui/Time";
import { Gone, History, LastRun, Standing, Target, Warning } from "./parts";

type Webhook = Api["WebhookInfo"];

const ANSWERS: Record<Api["Respond"], string> = { result: "With the result", queued: "202, once queued" };

const nameOf = ({ method, path }: Webhook): string => `${method} ${path}`;

const COLUMNS: Column<Webhook>[] = [
  { header: "Status", cell: (webhook) => <Standing of={webhook} off="Off" /> },
  {
    header: "Address",
    kind: "wide",
    cell: (webhook) => (
      <>
        <NameLink name={nameOf(webhook)} href={webhookPath(webhook.id)} />
        <Excerpt>{webhook.url}</Excerpt>
      </>
    ),
  },
  { header: "Runs", cell: (webhook) => <Target of={webhook} /> },
  { header: "Last run", cell: ({ last_run: run }) => <LastRun run={run} /> },
  { header: "Actions", kind: "actions", cell: (webhook) => <Delete webhook={webhook} /> },
];

export function Webhooks(): ReactNode {
  const list = useRead("list_webhooks", {});
  const empty = (
    <Empty title="No webhooks yet">Ask an agent to run a tool or a pipeline when another service calls.</Empty>
  );
  return (
    <Page title="Webhooks" summary="Addresses at which a signed request runs a tool or a pipeline.">
      <Loaded query={list}>
        {({ webhooks }) => (
          <div className="card">
            <Table rows={webhooks} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Delete({ webhook, onRemoved }: { webhook: Webhook; onRemoved?: () => void }): ReactNode {
  return (
    <RemoveDialog
      action="delete_webhook"
      args={{ id: webhook.id }}
      what={nameOf(webhook)}
      consequence="Deliveries to it are refused from now on. Its runs stay on record."
      onRemoved={onRemoved}
    />
  );
}

export function WebhookPage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  const [, navigate] = useLocation();
  const list = useRead("list_webhooks", {});
  const webhook = list.data?.webhooks.find((each) => each.id === id);
  return (
    <Page
      title={webhook ? nameOf(webhook) : "Webhook"}
      parent={{ label: "Webhooks", href: "/webhooks" }}
      badges={webhook && <Standing of={webhook} off="Off" />}
      summary={<Mono>{id}</Mono>}
      actions={webhook && <Delete webhook={webhook} onRemoved={() => navigate("/webhooks")} />}
    >
      <Loaded query={list}>{() => (webhook ? <Details webhook={webhook} /> : <Gone noun="webhook" />)}</Loaded>
      <History filter={{ source: id }} />
    </Page>
  );
}

function Details({ webhook }: { webhook: Webhook }): ReactNode {
  return (
    <>
      {!webhook.enabled && (
        <Notice tone="warn" title="The token that made it was revoked">
          To use this address again, delete the webhook and make a new one.
        </Notice>
      )}
      <Warning of={webhook} />
      <div className="card">
        <Facts
          look="strip"
          facts={{
            Runs: <Target of={webhook} />,
            Answers: ANSWERS[webhook.respond],
            Limit: `${formatCount(webhook.rate_limit_per_minute)} a minute`,
            Secret: webhook.secret_name ? <NameLink name={webhook.secret_name} href="/secrets" /> : "Its own",
            "Runs as": <Text>{webhook.owner.name}</Text>,
            Made: <ExactTime at={webhook.created_at} />,
          }}
        />
      </div>
      <Card title="Address" aside={<CopyButton text={webhook.url} what="address" />}>
        <Mono>{webhook.url}</Mono>
        <p className="muted">
          Senders give the secret in X-Webhook-Secret, or sign as GitHub, Stripe, Slack or Standard Webhooks do.
        </p>
      </Card>
    </>
  );
}
