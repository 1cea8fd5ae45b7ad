import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { ActionDialog, RemoveDialog } from "../ui/actions";
import { WaitingCount } from "../ui/Badge";
import type { ButtonProps } from "../ui/Button";
import { Card, Empty } from "../ui/Card";
import { Checkbox, Input, TextArea } from "../ui/Field";
import { ToolLinks } from "../ui/links";
import { Loaded, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Mono, Prose, Text } from "../ui/Text";
import { TimeAgo } from "../ui/Time";

const REQUEST_COLUMNS: Column<Api["SecretRequest"]>[] = [
  { header: "Name", cell: ({ name }) => <Mono>{name}</Mono> },
  { header: "Reason", kind: "wide", cell: ({ reason }) => <Prose>{reason}</Prose> },
  { header: "Asked for by", cell: (row) => <Text>{row.requested_by}</Text> },
  { header: "When", cell: (row) => <TimeAgo at={row.requested_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <>
        <EnterSecret name={name} trigger={{ look: "primary", children: "Enter", "aria-label": `Enter ${name}` }} />
        <RemoveDialog
          action="delete_secret"
          args={{ name }}
          verb="Decline"
          what={name}
          consequence="The request is removed. An agent can ask again."
        />
      </>
    ),
  },
];

const SECRET_COLUMNS: Column<Api["SecretSummary"]>[] = [
  { header: "Name", cell: ({ name }) => <Mono>{name}</Mono> },
  { header: "Used by", kind: "wide", cell: (row) => <ToolLinks names={row.used_by} /> },
  { header: "Entered by", cell: (row) => <Text>{row.entered_by}</Text> },
  { header: "Updated", cell: (row) => <TimeAgo at={row.updated_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <>
        <EnterSecret name={name} trigger={{ children: "Replace", "aria-label": `Replace ${name}` }} />
        <RemoveDialog
          action="delete_secret"
          args={{ name }}
          what={name}
          consequence="Tools that use it will fail until it is entered again."
        />
      </>
    ),
  },
];

export function SecretRequestCount(): ReactNode {
  return <WaitingCount count={useRead("list_secrets", {}).data?.requested.length} />;
}

export function Secrets(): ReactNode {
  const list = useRead("list_secrets", {});
  const empty = <Empty title="No secrets yet">Add one here, or let an agent ask for it by name.</Empty>;
  return (
    <Page
      title="Secrets"
      summary="Values are stored encrypted, and are never shown again."
      actions={<EnterSecret trigger={{ Icon: Plus, children: "Add a secret" }} />}
    >
      <Loaded query={list}>
        {({ secrets, requested }) => (
          <>
            {requested.length > 0 && (
              <Card title="Asked for by agents" isFlush>
                <Table rows={requested} columns={REQUEST_COLUMNS} rowKey={({ name }) => name} />
              </Card>
            )}
            <Card title="Stored" isFlush>
              <Table rows={secrets} columns={SECRET_COLUMNS} rowKey={({ name }) => name} empty={empty} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function EnterSecret({ name, trigger }: { name?: string; trigger: ButtonProps }): ReactNode {
  return (
    <ActionDialog
      action="set_secret"
      args={(field) => ({ name: name ?? field("name").trim(), value: field("value") })}
      trigger={trigger}
      title={name ? `Enter ${name}` : "Add a secret"}
      description="Only tools that a person approved for it can use it."
      submit={{ children: "Save" }}
    >
      {!name && <Input label="Name" name="name" className="mono" placeholder="API_TOKEN" required />}
      <ValueField />
    </ActionDialog>
  );
}

/** A password control would drop the line ends of a private key. */
function ValueField(): ReactNode {
  const [isMultiline, setMultiline] = useState(false);
  const control = { label: "Value", name: "value", required: true };
  return (
    <>
      {isMultiline ? (
        <TextArea {...control} className="mono" rows={6} />
      ) : (
        <Input {...control} type="password" autoComplete="new-password" />
      )}
      <Checkbox
        label="It has several lines, as a private key does"
        checked={isMultiline}
        onChange={(event) => setMultiline(event.target.checked)}
      />
    </>
  );
}
