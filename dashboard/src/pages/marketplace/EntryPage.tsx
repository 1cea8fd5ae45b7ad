import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Json, Listing } from "../../code/Listing";
import { Badge } from "../../ui/Badge";
import { Card, Disclosure, Facts } from "../../ui/Card";
import { useFilter } from "../../ui/filters";
import { formatDuration, formatShare, inWords, plural } from "../../ui/format";
import { Warnings } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { hasHiddenCharacters, Mono, Prose, Text } from "../../ui/Text";
import { Contract, Packages } from "../tools/Contract";
import { Install } from "./Install";
import { Mark } from "./marks";
import { SignerDetails } from "./Signers";

type Entry = Api["OfferDetail"];

export function EntryPage(): ReactNode {
  const [[id = ""], [marketplace]] = [useFilter("id"), useFilter("from")];
  // Read once for each visit, so what is installed is what was on screen.
  const query = useRead("marketplace_read", { id, marketplace }, { gcTime: 0, staleTime: Infinity });
  const entry = query.data;
  return (
    <Page
      title={entry?.name ?? id}
      parent={{ label: "Marketplace", href: "/marketplace" }}
      badges={
        entry && (
          <>
            <Badge>v{entry.version}</Badge>
            <Mark of={entry.installed} />
          </>
        )
      }
      summary={<Prose>{entry?.tools[0]?.description}</Prose>}
    >
      <Loaded query={query}>
        {(loaded) => <EntryBody key={loaded.sha256} entry={loaded} onReadAgain={() => void query.refetch()} />}
      </Loaded>
    </Page>
  );
}

function EntryBody({ entry, onReadAgain }: { entry: Entry; onReadAgain: () => void }): ReactNode {
  const [tool, ...bundled] = entry.tools;
  const warnings = entry.tools
    .filter(({ code, description }) => hasHiddenCharacters(code + description))
    .map(({ name }) => `${name} holds invisible or direction-changing characters.`);
  if (entry.unsigned_fields)
    warnings.push(
      `It is in the original's format, whose signature does not cover: ${entry.unsigned_fields.join(", ")}.`,
    );
  return (
    <div className="with-aside">
      <div className="stack">
        <Warnings title="Look closely" warnings={warnings} />
        <About entry={entry} />
        <Card title="What it asks for">
          <div className="row chips">
            {entry.capabilities?.map((capability) => (
              <Mono key={capability}>{capability}</Mono>
            ))}
            {!entry.capabilities?.length && <span className="muted">It declares no capabilities.</span>}
          </div>
        </Card>
        {tool && <SharedTool tool={tool} />}
        {bundled.length > 0 && (
          <Card title="Bundled tools" aside="Installed with it" isFlush>
            {bundled.map((each, index) => (
              <Disclosure key={index} summary={<Text>{`${each.name} v${each.version}`}</Text>}>
                <div className="stack padded">
                  <Prose>{each.description}</Prose>
                  <SharedTool tool={each} />
                </div>
              </Disclosure>
            ))}
          </Card>
        )}
      </div>
      <div className="stack">
        <Card title="Signer">
          <SignerDetails fingerprint={entry.signer} />
        </Card>
        <Install entry={entry} onReadAgain={onReadAgain} />
      </div>
    </div>
  );
}

function SharedTool({ tool: { tests = [], packages, ...definition } }: { tool: Api["SharedTool"] }): ReactNode {
  return (
    <>
      <Card title={<Text>{`Code of ${definition.name}`}</Text>} isFlush>
        <Listing code={definition.code} />
      </Card>
      <Card title="Tests" aside={tests.length > 0 && plural(tests.length, "test")} isFlush>
        {tests.map((test, index) => (
          <Disclosure key={index} summary={<Text>{test.name || `Test ${index + 1}`}</Text>}>
            <Json value={test} />
          </Disclosure>
        ))}
        {tests.length === 0 && <p className="padded muted">It has none.</p>}
      </Card>
      <Packages packages={packages} />
      <Contract definition={definition} />
    </>
  );
}

function About({ entry }: { entry: Entry }): ReactNode {
  const { usage, failure_reports: reports } = entry;
  const claims = [
    usage && plural(usage.totalCalls, "call"),
    usage?.totalCalls && `${formatShare(usage.failedCalls, usage.totalCalls)} failed`,
    usage?.totalCalls && `${formatDuration(usage.averageDurationMs)} on average`,
    reports && plural(reports, "failure report"),
  ];
  return (
    <div className="card">
      <Facts
        look="strip"
        facts={{
          From: <Text>{entry.marketplace}</Text>,
          "Stated author": entry.author && <Text>{entry.author}</Text>,
          Category: inWords(entry.category),
          Tags: entry.tags?.length && <Text>{entry.tags.join(", ")}</Text>,
          "Stated usage": claims.filter(Boolean).join(", "),
        }}
      />
    </div>
  );
}
