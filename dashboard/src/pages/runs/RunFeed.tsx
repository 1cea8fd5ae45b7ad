import { keepPreviousData } from "@tanstack/react-query";
import { Pause, Play, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useSearch } from "wouter";
import { useRead } from "../../api/queries";
import { runStatusValues, triggerValues } from "../../../generated/schema";
import type { Api } from "../../api/types";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Card";
import { PAGE_SIZE, Pager, SelectFilter, ToolFilter, useFilter } from "../../ui/filters";
import { Loaded, Page } from "../../ui/Page";
import { Mono } from "../../ui/Text";
import { RunTable } from "./RunTable";

export function RunFeed(): ReactNode {
  const search = useSearch();
  const [toolName] = useFilter("tool");
  const [status] = useFilter<Api["RunStatus"]>("status");
  const [trigger] = useFilter<Api["Trigger"]>("trigger");
  const [source, setSource] = useFilter("source");
  const [before, setBefore] = useFilter("before");
  // A pause is of one view, so changing a filter ends it.
  const [pausedView, setPausedView] = useState<string>();
  if (pausedView !== undefined && pausedView !== search) setPausedView(undefined);
  const isPaused = pausedView === search;
  const list = useRead(
    "list_runs",
    { tool_name: toolName, status, trigger, source, before, limit: PAGE_SIZE + 1 },
    { placeholderData: keepPreviousData, enabled: !isPaused },
  );

  const empty = search ? (
    <Empty title="No run matches">
      <Link href="/runs">Clear the filters</Link> to see them all.
    </Empty>
  ) : (
    <Empty title="No runs yet">
      Each call shows here as it happens. Run one of your <Link href="/tools">tools</Link>.
    </Empty>
  );
  const pause = (
    <Button Icon={isPaused ? Play : Pause} onClick={() => setPausedView(isPaused ? undefined : search)}>
      {isPaused ? "Resume" : "Pause"}
    </Button>
  );
  return (
    <Page
      title="Runs"
      summary={isPaused ? "Paused. New runs are not shown." : "Newest first, as they happen."}
      actions={pause}
    >
      <search className="filters">
        <ToolFilter />
        <SelectFilter name="status" values={runStatusValues} />
        <SelectFilter name="trigger" values={triggerValues} />
        {source && (
          <Button Icon={X} title="Remove this filter" onClick={() => setSource("")}>
            From <Mono>{source}</Mono>
          </Button>
        )}
      </search>
      <Loaded query={list}>
        {({ runs }) => (
          <>
            <div className="card">
              <RunTable runs={runs.slice(0, PAGE_SIZE)} empty={empty} />
            </div>
            <Pager
              backLabel="Newest"
              onBack={before ? () => setBefore("") : undefined}
              onNext={runs.length > PAGE_SIZE ? () => setBefore(runs[PAGE_SIZE - 1]!.id) : undefined}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
