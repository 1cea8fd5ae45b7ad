import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { ActionDialog, RemoveDialog } from "../ui/actions";
import { Empty } from "../ui/Card";
import { Choice, Input, TextArea } from "../ui/Field";
import type { ReadField } from "../ui/Form";
import { linesOf } from "../ui/format";
import { ToolLinks } from "../ui/links";
import { Notice } from "../ui/Notice";
import { Loaded, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Mono, Text } from "../ui/Text";
import { TimeAgo } from "../ui/Time";

const COLUMNS: Column<Api["McpServerSummary"]>[] = [
  { header: "Name", cell: ({ name }) => <Mono>{name}</Mono> },
  { header: "Target", cell: ({ target }) => <Mono>{target}</Mono> },
  { header: "Used by", kind: "wide", cell: (server) => <ToolLinks names={server.used_by} /> },
  { header: "Added by", cell: (server) => <Text>{server.added_by}</Text> },
  { header: "Added", cell: (server) => <TimeAgo at={server.added_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <RemoveDialog
        action="remove_mcp_server"
        args={{ name }}
        verb="Remove"
        what={name}
        consequence="Tools that call it will fail."
      />
    ),
  },
];

export function McpServers(): ReactNode {
  const list = useRead("list_mcp_servers", {});
  const add = (
    <ActionDialog
      action="add_mcp_server"
      args={readServer}
      trigger={{ Icon: Plus, children: "Add a server" }}
      title="Add an MCP server"
      description="Using the name of a registered server replaces its settings."
      submit={{ children: "Add" }}
    >
      <Input label="Name" name="name" className="mono" required />
      <TransportFields />
    </ActionDialog>
  );
  const empty = (
    <Empty title="No MCP servers yet">An admin adds one here. Tools can then ask for it as mcp:NAME.</Empty>
  );
  return (
    <Page title="MCP servers" summary="Other servers that a tool may call, once a person approves that." actions={add}>
      <Loaded query={list}>
        {({ servers }) => (
          <div className="card">
            <Table rows={servers} columns={COLUMNS} rowKey={({ name }) => name} empty={empty} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function pairsOf(text: string, separator: string): Record<string, string> {
  const pairs = linesOf(text).map((line, index) => {
    const at = line.indexOf(separator);
    if (at < 1) throw new Error(`Line ${index + 1} needs a name, then "${separator}", then a value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return Object.fromEntries(pairs);
}

function readServer(field: ReadField): Api["AddMcpServer"] {
  const name = field("name").trim();
  if (field("url")) return { name, url: field("url"), headers: pairsOf(field("headers"), ":") };
  return { name, command: field("command").trim(), args: linesOf(field("args")), env: pairsOf(field("env"), "=") };
}

function TransportFields(): ReactNode {
  const [transport, setTransport] = useState<"url" | "command">("url");
  return (
    <>
      <Choice
        label="Reached by"
        value={transport}
        onChange={setTransport}
        options={[
          ["url", "URL"],
          ["command", "Command"],
        ]}
      />
      {transport === "url" && (
        <>
          <Input label="URL" name="url" type="url" placeholder="https://example.com/mcp" required />
          <TextArea
            label="Headers"
            name="headers"
            className="mono"
            hint="Name: value, one on each line. Stored encrypted."
          />
        </>
      )}
      {transport === "command" && (
        <>
          <Notice tone="warn">A command runs outside the jail, on the runner's machine.</Notice>
          <Input label="Program" name="command" className="mono" required />
          <TextArea label="Arguments" name="args" className="mono" hint="One on each line." />
          <TextArea
            label="Environment"
            name="env"
            className="mono"
            hint="NAME=value, one on each line. Stored encrypted."
          />
        </>
      )}
    </>
  );
}
