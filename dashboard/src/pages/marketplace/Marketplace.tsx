import type { ReactNode } from "react";
import { useParams } from "wouter";
import { Page } from "../../ui/Page";
import { Tabs } from "../../ui/Tabs";
import { Browse } from "./Browse";
import { ImportFile } from "./importing";
import { LocalEntries } from "./LocalEntries";
import { Signers } from "./Signers";
import { Sources } from "./Sources";
import { Updates } from "./Updates";

const TABS = [
  { label: "Browse", Content: Browse },
  { tab: "updates", label: "Updates", Content: Updates },
  { tab: "local", label: "Local", Content: LocalEntries },
  { tab: "signers", label: "Signers", Content: Signers },
  { tab: "sources", label: "Sources", Content: Sources },
];

export function Marketplace(): ReactNode {
  const params = useParams<{ tab?: string }>();
  const current = TABS.find(({ tab }) => tab === params.tab) ?? TABS[0]!;
  return (
    <Page
      title="Marketplace"
      summary="Tools that others have shared. None brings any rights with it."
      actions={<ImportFile />}
    >
      <Tabs label="Marketplace" base="/marketplace" tabs={TABS} current={current} />
      <current.Content />
    </Page>
  );
}
