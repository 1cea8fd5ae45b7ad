import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { RemoveDialog } from "../ui/actions";
import { Empty } from "../ui/Card";
import { Loaded, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Mono, Text } from "../ui/Text";
import { TimeAgo } from "../ui/Time";

type Grant = Api["BrowserGrant"];

const describe = ({ capability, holder }: Grant): string => `${capability} from ${holder}`;

const COLUMNS: Column<Grant>[] = [
  { header: "Site or secret", kind: "wide", cell: ({ capability }) => <Mono>{capability}</Mono> },
  { header: "Granted to", cell: ({ holder }) => <Text>{holder}</Text> },
  { header: "By", cell: (grant) => <Text>{grant.granted_by}</Text> },
  { header: "Since", cell: (grant) => <TimeAgo at={grant.granted_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: (grant) => (
      <RemoveDialog
        action="revoke_browser_site"
        args={{ holder: grant.holder, capability: grant.capability }}
        verb="Revoke"
        what={describe(grant)}
        consequence="All of that caller's browser sessions end at once. It can ask again."
      />
    ),
  },
];

export function BrowserSites(): ReactNode {
  const list = useRead("list_browser_sites", {});
  const empty = (
    <Empty title="No sites yet">
      When an agent first opens a site, its request appears under <Link href="/approvals">Approvals</Link>.
    </Empty>
  );
  return (
    <Page
      title="Browser sites"
      summary="What each agent's browser may open, and the secrets that it may fill in. A tool's sites are among its capabilities."
    >
      <Loaded query={list}>
        {({ grants }) => (
          <div className="card">
            <Table rows={grants} columns={COLUMNS} rowKey={describe} empty={empty} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
