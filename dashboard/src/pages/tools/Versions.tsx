import { Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { CodeChanges, FieldChanges } from "../../code/Changes";
import { ActionDialog } from "../../ui/actions";
import { Badge } from "../../ui/Badge";
import { Empty } from "../../ui/Card";
import { type Option, Select } from "../../ui/Field";
import { useFilter } from "../../ui/filters";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Mono, Text } from "../../ui/Text";
import { ExactTime } from "../../ui/Time";
import type { ToolProps } from "./tool";

export function Versions({ tool: { name } }: ToolProps): ReactNode {
  const numbers = useRead("list_versions", { name }).data?.versions.map(({ version }) => version) ?? [];
  return (
    <>
      <VersionTable name={name} />
      {numbers.length > 1 && <Comparison name={name} numbers={numbers} />}
      {numbers.length === 1 && (
        <Empty title="Nothing to compare yet">Each edit saves a new version, and its changes show here.</Empty>
      )}
    </>
  );
}

export function VersionTable({ name }: { name: string }): ReactNode {
  const list = useRead("list_versions", { name });
  const latest = list.data?.versions[0]?.version;
  const columns: Column<Api["VersionSummary"]>[] = [
    {
      header: "Version",
      cell: ({ version, live, approved }) => (
        <>
          <strong>v{version}</strong> {live && <Badge tone="good">Live</Badge>} {approved && <Badge>Approved</Badge>}
        </>
      ),
    },
    { header: "Digest", cell: ({ digest }) => <Mono>{digest.slice(0, 12)}</Mono> },
    { header: "Saved", cell: (row) => <ExactTime at={row.saved_at} /> },
    { header: "By", kind: "wide", cell: (row) => <Text>{row.saved_by}</Text> },
    {
      header: "Actions",
      kind: "actions",
      cell: ({ version }) => version !== latest && <RollBack name={name} version={version} />,
    },
  ];
  return (
    <Loaded query={list}>
      {({ versions }) => (
        <div className="card">
          <Table rows={versions} columns={columns} rowKey={({ version }) => version} />
        </div>
      )}
    </Loaded>
  );
}

function RollBack({ name, version }: { name: string; version: number }): ReactNode {
  return (
    <ActionDialog
      action="rollback_tool"
      args={() => ({ name, version })}
      trigger={{ Icon: Undo2, children: `Roll back to v${version}` }}
      title={`Roll ${name} back to v${version}?`}
      description="It is copied forward as the latest version. If it was approved before, it needs no new approval."
      submit={{ children: "Roll back" }}
    />
  );
}

function Comparison({ name, numbers }: { name: string; numbers: number[] }): ReactNode {
  const [from = `${numbers[1]}`, setFrom] = useFilter("from");
  const [to = `${numbers[0]}`, setTo] = useFilter("to");
  const [v1, v2] = [Number(from), Number(to)];
  const [older, newer] = [
    useRead("get_tool_source", { name, version: v1 }),
    useRead("get_tool_source", { name, version: v2 }),
  ];
  const diff = useRead("diff_versions", { name, v1, v2 });
  const options = numbers.map((number): Option => [`${number}`, `v${number}`]);
  return (
    <>
      <div className="filters">
        <Select label="Compare" options={options} value={from} onChange={(event) => setFrom(event.target.value)} />
        <Select label="With" options={options} value={to} onChange={(event) => setTo(event.target.value)} />
      </div>
      {older.data && newer.data && (
        <CodeChanges key={`${v1} ${v2}`} before={older.data.code} after={newer.data.code} since={`v${v1}`} />
      )}
      <Loaded query={diff}>{({ changes }) => <FieldChanges changes={changes} since={`v${v1}`} />}</Loaded>
    </>
  );
}
