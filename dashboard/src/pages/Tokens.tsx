import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRead } from "../api/queries";
import { ROLES } from "../api/roles";
import type { Api } from "../api/types";
import { ActionDialog, RemoveDialog } from "../ui/actions";
import { Badge } from "../ui/Badge";
import { Empty } from "../ui/Card";
import { CopyButton } from "../ui/CopyButton";
import { Input, type Option, Select } from "../ui/Field";
import { inWords } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Loaded, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Mono, revealAsString, Text } from "../ui/Text";
import { ExactTime } from "../ui/Time";

const ROLE_OPTIONS = Object.entries(ROLES).map(([role, rights]): Option => [role, `${inWords(role)}: ${rights}`]);

const COLUMNS: Column<Api["TokenSummary"]>[] = [
  { header: "Name", kind: "wide", cell: ({ name }) => <Mono>{name}</Mono> },
  { header: "Role", cell: ({ role }) => <Badge>{inWords(role)}</Badge> },
  { header: "Persona", cell: ({ persona }) => <Text>{persona}</Text> },
  { header: "Made by", cell: (row) => <Text>{row.created_by}</Text> },
  { header: "Made", cell: (row) => <ExactTime at={row.created_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <RemoveDialog
        action="revoke_token"
        args={{ name }}
        verb="Revoke"
        what={name}
        consequence="It stops working at once, and so do browser sessions made from it."
      />
    ),
  },
];

export function Tokens(): ReactNode {
  const list = useRead("list_tokens", {});
  const personas = useRead("list_personas", {}).data?.personas ?? [];
  const [made, setMade] = useState<Api["NewToken"]>();
  const create = (
    <ActionDialog
      action="create_token"
      args={(field) => ({
        role: field("role") as Api["Role"],
        name: field("name").trim() || undefined,
        persona: field("persona") || undefined,
      })}
      trigger={{ Icon: Plus, children: "Make a token" }}
      title="Make a token"
      description="Give an agent the agent role and no more: a higher one could approve its own tools."
      submit={{ children: "Make it" }}
      onDone={setMade}
    >
      <Input label="Name" name="name" hint="What the audit log calls its holder. Optional." />
      <Select label="Role" name="role" options={ROLE_OPTIONS} defaultValue="agent" />
      {personas.length > 0 && (
        <Select
          label="Persona"
          name="persona"
          options={[["", "None"], ...personas.map(({ name }): Option => [name, revealAsString(name)])]}
          hint="Its holder sees and runs only that persona's tools."
        />
      )}
    </ActionDialog>
  );
  const empty = (
    <Empty title="No tokens yet">Make one for each agent that connects over HTTP, and for each person.</Empty>
  );
  return (
    <Page title="Tokens" summary="Who may reach this server, and in what role." actions={create}>
      {made && (
        <Notice
          tone="good"
          title={<Text>{`Copy the token for ${made.name} now. It is not shown again.`}</Text>}
          action={<CopyButton text={made.token} what="token" />}
        >
          <Mono>{made.token}</Mono>
        </Notice>
      )}
      <Loaded query={list}>
        {({ tokens }) => (
          <div className="card">
            <Table rows={tokens} columns={COLUMNS} rowKey={({ name }) => name} empty={empty} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
