import { Ban, Power, Trash2 } from "lucide-react";
import type { ComponentType, ReactNode } from "react";
import { Link, useLocation, useParams } from "wouter";
import { hasCode } from "../../api/client";
import { useRead } from "../../api/queries";
import { useCan } from "../../api/roles";
import type { ActionName } from "../../api/types";
import { ActionButton, ActionDialog, announce } from "../../ui/actions";
import { Badge, StatusBadge } from "../../ui/Badge";
import { Checkbox } from "../../ui/Field";
import { reviewPath, toolPath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";
import { Prose } from "../../ui/Text";
import { Activity } from "./Activity";
import { EditTool } from "./EditTool";
import { Graph } from "./Graph";
import { RunTool } from "./RunTool";
import { Source } from "./Source";
import { grantsOf, type ToolProps } from "./tool";
import { Versions, VersionTable } from "./Versions";

const TABS: { tab?: string; label: string; Content: ComponentType<ToolProps>; needs?: ActionName }[] = [
  { label: "Source", Content: Source },
  { tab: "run", label: "Run", Content: RunTool, needs: "run_tool" },
  { tab: "activity", label: "Activity", Content: Activity },
  { tab: "versions", label: "Versions", Content: Versions },
  { tab: "graph", label: "Dependencies", Content: Graph },
  { tab: "edit", label: "Edit", Content: EditTool, needs: "update_tool" },
];

export function ToolPage(): ReactNode {
  const params = useParams<{ name: string; tab?: string }>();
  const { name } = params;
  const source = useRead("get_tool_source", { name });
  const can = useCan();
  const tabs = TABS.filter(({ needs }) => !needs || can(needs));
  const current = tabs.find(({ tab }) => tab === params.tab) ?? TABS[0]!;
  const tool = source.data;
  return (
    <Page
      title={name}
      parent={{ label: "Tools", href: "/tools" }}
      badges={
        tool && (
          <>
            <Badge>v{tool.version}</Badge>
            <StatusBadge status={tool.status} />
          </>
        )
      }
      summary={tool && <Prose>{tool.description}</Prose>}
      actions={
        <>
          {tool?.live_version ? <Revoke name={name} /> : null}
          <Delete name={name} />
        </>
      }
    >
      <Loaded query={source}>
        {(loaded) => (
          <>
            <Obstacle tool={loaded} />
            {typeof loaded.deprecated === "string" && (
              <Notice tone="neutral" title="Deprecated">
                <Prose>{loaded.deprecated}</Prose>
              </Notice>
            )}
            <Tabs label="Tool" base={toolPath(name)} tabs={tabs} current={current} />
            <current.Content tool={loaded} />
          </>
        )}
      </Loaded>
      {/* A quarantined version has no source to show. The error gives the reason, and rolling back is the way out. */}
      {!tool && hasCode(source.error, "conflict") && <VersionTable name={name} />}
    </Page>
  );
}

/** Why the latest version is not the one that runs, and the way on. */
function Obstacle({ tool }: ToolProps): ReactNode {
  const { name, status, version, live_version: live } = tool;
  if (status === "active") return null;
  if (status === "quarantined")
    return (
      <Notice tone="bad" title="Quarantined">
        <Prose>{tool.quarantine}</Prose>
      </Notice>
    );
  const awaitsApproval = status !== "tests_failing" && grantsOf(tool).length > 0;
  const titles = {
    needs_approval: `v${version} needs approval`,
    tests_failing: `v${version} has not passed its tests`,
    revoked: "This tool was revoked",
  };
  const action = awaitsApproval ? (
    <Link className="button primary" href={reviewPath(name)}>
      Review
    </Link>
  ) : (
    <ActionButton action="save_tool" args={{ name }} Icon={Power}>
      Test and activate
    </ActionButton>
  );
  return (
    <Notice tone="warn" title={titles[status]} action={action}>
      {live ? `Calls still run v${live}.` : "No version of it can be called."}
    </Notice>
  );
}

function Revoke({ name }: { name: string }): ReactNode {
  return (
    <ActionDialog
      action="revoke_permissions"
      args={() => ({ name })}
      trigger={{ Icon: Ban, children: "Revoke" }}
      title={`Revoke ${name}?`}
      description="It stops from the next run, and the approvals of all its versions are withdrawn."
      submit={{ look: "danger", children: "Revoke" }}
    />
  );
}

function Delete({ name }: { name: string }): ReactNode {
  const [, navigate] = useLocation();
  return (
    <ActionDialog
      action="delete_tool"
      args={(field) => ({ name, force: field("force") !== "" })}
      trigger={{ Icon: Trash2, children: "Delete" }}
      title={`Delete ${name}?`}
      description="Its approvals and its state go with it. Its versions and runs stay on record."
      submit={{ look: "danger", children: "Delete" }}
      onDone={(reply) => {
        announce(reply);
        navigate("/tools");
      }}
    >
      <Checkbox name="force" label="Even if other tools call it, or it has only ever failed" />
    </ActionDialog>
  );
}
