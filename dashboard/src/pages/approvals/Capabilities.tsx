import {
  AppWindow,
  Database,
  FolderOpen,
  Globe,
  KeyRound,
  type LucideIcon,
  Server,
  Shield,
  Terminal,
  Variable,
  Wrench,
} from "lucide-react";
import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Mono, Prose } from "../../ui/Text";

const ICONS: Record<string, LucideIcon> = {
  net: Globe,
  fs: FolderOpen,
  child_process: Terminal,
  env: Variable,
  secret: KeyRound,
  tool: Wrench,
  sql: Database,
  mcp: Server,
  browser: AppWindow,
};

const kindOf = (capability: string): string => capability.split(":")[0]!;

/** For a table's cell. */
export function CapabilityKinds({ capabilities }: { capabilities: string[] }): ReactNode {
  if (capabilities.length === 0) return <span className="muted">None</span>;
  return (
    <span className="chips">
      {[...new Set(capabilities.map(kindOf))].map((kind) => (
        <Mono key={kind}>{kind}</Mono>
      ))}
    </span>
  );
}

export function Capabilities({
  review: { capabilities, last_approved: approved },
}: {
  review: Api["Review"];
}): ReactNode {
  const newCount = capabilities.filter((each) => each.is_new).length;
  const newFirst = capabilities.toSorted((one, other) => Number(other.is_new) - Number(one.is_new));
  return (
    <Card title="What it may do" aside={approved && `${newCount || "Nothing"} new since v${approved.version}`} isFlush>
      <ul className="items">
        {newFirst.map(({ capability, description, is_new: isNew }) => {
          const Icon = ICONS[kindOf(capability)] ?? Shield;
          return (
            <li key={capability} className="capability" data-new={isNew}>
              <Icon />
              <div>
                <Prose>{description}</Prose>
                <span className="muted">
                  <Mono>{capability}</Mono>
                </span>
              </div>
              {isNew ? <Badge tone="warn">New</Badge> : <Badge>Approved before</Badge>}
            </li>
          );
        })}
        {capabilities.length === 0 && <li className="muted">It holds no capabilities, and can only compute.</li>}
      </ul>
    </Card>
  );
}
