// What a version's digest covers, beside its code and capabilities.
import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { Json } from "../../code/Listing";
import { Card, Disclosure, Facts } from "../../ui/Card";
import { formatDuration, plural } from "../../ui/format";
import { ToolLinks } from "../../ui/links";
import { Table } from "../../ui/Table";
import { Mono } from "../../ui/Text";

export function Packages({ packages }: { packages: Api["Package"][] | undefined }): ReactNode {
  if (!packages?.length) return null;
  return (
    <Card title="npm packages" aside={plural(packages.length, "package")} isFlush>
      <Table
        rows={packages}
        columns={[
          { header: "Package", kind: "wide", cell: ({ name }) => <Mono>{name}</Mono> },
          { header: "Version", cell: ({ version }) => <Mono>{version}</Mono> },
          { header: "Integrity", cell: ({ integrity }) => <Mono>{integrity}</Mono> },
        ]}
      />
    </Card>
  );
}

/** A tool that is not installed has no `pins`, and those that it calls may have no page to link to. */
export function Contract({ definition, pins }: { definition: Api["Definition"]; pins?: Api["Pins"] }): ReactNode {
  const { timeout_ms: timeout, rate_limit: rate, cache, retry, dependencies = [], imports } = definition;
  const callees = [...new Set([...dependencies, ...(pins?.mentioned_callees ?? [])])];
  const rates = [rate?.per_minute && `${rate.per_minute} a minute`, rate?.per_hour && `${rate.per_hour} an hour`];
  const documents = {
    "Schema of its params": definition.schema,
    "Schema of its result": definition.returns_schema,
    "Test cases": definition.tests,
    "Digests of the tools that it calls": pins?.callees,
    "SQL targets": pins?.sql_targets,
  };
  return (
    <Card title="Limits and schemas" isFlush>
      <Facts
        look="strip"
        facts={{
          Timeout: timeout ? formatDuration(timeout) : "The default",
          "Rate limit": rates.filter(Boolean).join(", ") || "None",
          "Results cached for": cache && plural(cache.ttlSeconds, "second"),
          Retries: retry?.maxAttempts && `Up to ${plural(retry.maxAttempts, "attempt")}`,
          Calls: pins ? <ToolLinks names={callees} /> : callees.length && <Mono>{callees.join(", ")}</Mono>,
          "Packages as globals": imports?.length && <Mono>{imports.join(", ")}</Mono>,
        }}
      />
      {Object.entries(documents).map(([label, value]) =>
        value === undefined || value === null ? null : (
          <Disclosure key={label} summary={label}>
            <Json value={value} />
          </Disclosure>
        ),
      )}
    </Card>
  );
}
