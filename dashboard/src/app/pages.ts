import {
  Activity,
  AppWindow,
  Archive,
  Cable,
  CalendarClock,
  Gauge,
  KeyRound,
  LockKeyhole,
  ScrollText,
  Server,
  ShieldCheck,
  Store,
  TrendingUp,
  Webhook,
  Workflow,
  Wrench,
} from "lucide-react";
import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { ActionName } from "../api/types";
import { Anomalies } from "../pages/Anomalies";
import { ApprovalCount, Inbox } from "../pages/approvals/Inbox";
import { RequestPage } from "../pages/approvals/RequestPage";
import { ReviewPage } from "../pages/approvals/ReviewPage";
import { AuditLog } from "../pages/AuditLog";
import { PipelinePage, Pipelines } from "../pages/automation/Pipelines";
import { SchedulePage, Schedules } from "../pages/automation/Schedules";
import { WebhookPage, Webhooks } from "../pages/automation/Webhooks";
import { BrowserSites } from "../pages/BrowserSites";
import { Connect } from "../pages/connect/Connect";
import { EntryPage } from "../pages/marketplace/EntryPage";
import { Marketplace } from "../pages/marketplace/Marketplace";
import { McpServers } from "../pages/McpServers";
import { Overview } from "../pages/overview/Overview";
import { RunFeed } from "../pages/runs/RunFeed";
import { RunPage } from "../pages/runs/RunPage";
import { Saved } from "../pages/Saved";
import { SecretRequestCount, Secrets } from "../pages/Secrets";
import { Tokens } from "../pages/Tokens";
import { ToolList } from "../pages/tools/ToolList";
import { ToolPage } from "../pages/tools/ToolPage";

export const NAV_GROUPS = ["Workspace", "Automation", "Settings"] as const;

interface PageEntry {
  path: string;
  Component: ComponentType;
  nav?: {
    group: (typeof NAV_GROUPS)[number];
    label: string;
    Icon: LucideIcon;
    /** How many things await a person there. */
    Count?: ComponentType;
    /** Hides the entry from roles that cannot do this. */
    needs?: ActionName;
  };
}

/** Both the routes and the navigation are made from this. */
export const PAGES: PageEntry[] = [
  { path: "/", Component: Overview, nav: { group: "Workspace", label: "Overview", Icon: Gauge } },
  {
    path: "/approvals",
    Component: Inbox,
    nav: { group: "Workspace", label: "Approvals", Icon: ShieldCheck, Count: ApprovalCount },
  },
  { path: "/approvals/:name", Component: ReviewPage },
  { path: "/requests/:id", Component: RequestPage },
  { path: "/tools", Component: ToolList, nav: { group: "Workspace", label: "Tools", Icon: Wrench } },
  { path: "/tools/:name/:tab?", Component: ToolPage },
  { path: "/marketplace", Component: Marketplace, nav: { group: "Workspace", label: "Marketplace", Icon: Store } },
  { path: "/marketplace/entry", Component: EntryPage },
  { path: "/marketplace/:tab", Component: Marketplace },
  { path: "/runs", Component: RunFeed, nav: { group: "Workspace", label: "Runs", Icon: Activity } },
  { path: "/runs/:id", Component: RunPage },
  { path: "/anomalies", Component: Anomalies, nav: { group: "Workspace", label: "Anomalies", Icon: TrendingUp } },
  { path: "/saved", Component: Saved, nav: { group: "Workspace", label: "Saved", Icon: Archive } },
  { path: "/saved/:tab", Component: Saved },
  { path: "/audit", Component: AuditLog, nav: { group: "Workspace", label: "Audit log", Icon: ScrollText } },
  { path: "/schedules", Component: Schedules, nav: { group: "Automation", label: "Schedules", Icon: CalendarClock } },
  { path: "/schedules/:id", Component: SchedulePage },
  { path: "/webhooks", Component: Webhooks, nav: { group: "Automation", label: "Webhooks", Icon: Webhook } },
  { path: "/webhooks/:id", Component: WebhookPage },
  { path: "/pipelines", Component: Pipelines, nav: { group: "Automation", label: "Pipelines", Icon: Workflow } },
  { path: "/pipelines/:name", Component: PipelinePage },
  {
    path: "/secrets",
    Component: Secrets,
    nav: { group: "Settings", label: "Secrets", Icon: LockKeyhole, Count: SecretRequestCount },
  },
  {
    path: "/browser-sites",
    Component: BrowserSites,
    nav: { group: "Settings", label: "Browser sites", Icon: AppWindow },
  },
  { path: "/mcp-servers", Component: McpServers, nav: { group: "Settings", label: "MCP servers", Icon: Server } },
  {
    path: "/tokens",
    Component: Tokens,
    nav: { group: "Settings", label: "Tokens", Icon: KeyRound, needs: "list_tokens" },
  },
  { path: "/connect", Component: Connect, nav: { group: "Settings", label: "Connect", Icon: Cable } },
];
