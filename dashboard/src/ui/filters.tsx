// Filters and paging live in the address, so that any view can be linked to.
import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useId } from "react";
import { useSearchParams } from "wouter";
import { useRead } from "../api/queries";
import { Button } from "./Button";
import { Input, type Option, Select } from "./Field";
import { inWords } from "./format";

export const PAGE_SIZE = 50;
const PAGING = ["offset", "before"];

/** Changing a filter goes back to the first page. Only paging adds to the browser's history. */
export function useFilter<Value extends string = string>(name: string): [Value | undefined, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  function set(value: string): void {
    const next = new URLSearchParams(params);
    for (const each of [...PAGING, name]) next.delete(each);
    if (value) next.set(name, value);
    setParams(next, { replace: !PAGING.includes(name) });
    if (PAGING.includes(name)) window.scrollTo(0, 0);
  }
  return [(params.get(name) || undefined) as Value | undefined, set];
}

export function useOffset(): number {
  return Number(useFilter("offset")[0]) || 0;
}

export function useSearch(): [string, (value: string) => void] {
  const [query = "", set] = useFilter("q");
  return [query, set];
}

export function SearchFilter(): ReactNode {
  const [query, set] = useSearch();
  return (
    <Input
      label="Search"
      type="search"
      placeholder="A name, or what it does"
      value={query}
      onChange={(event) => set(event.target.value)}
    />
  );
}

export const wordOptions = (values: readonly string[]): Option[] => values.map((value) => [value, inWords(value)]);

export function SelectFilter({ name, values }: { name: string; values: readonly string[] }): ReactNode {
  const [value = "", set] = useFilter(name);
  return (
    <Select
      label={inWords(name)}
      value={value}
      options={[["", "Any"], ...wordOptions(values)]}
      onChange={(event) => set(event.target.value)}
    />
  );
}

export function ToolFilter(): ReactNode {
  const [query = "", set] = useFilter("tool");
  const matches = useRead("search_tools", { query }, { enabled: query !== "" }).data?.matches;
  const list = useId();
  return (
    <>
      <Input
        label="Tool"
        type="search"
        placeholder="A tool's whole name"
        list={list}
        value={query}
        onChange={(event) => set(event.target.value.trim())}
      />
      <datalist id={list}>
        {matches?.map(({ tool }) => (
          <option key={tool.name} value={tool.name} />
        ))}
      </datalist>
    </>
  );
}

interface PagerProps {
  backLabel?: string;
  onBack?: () => void;
  onNext?: () => void;
  children?: ReactNode;
}

export function Pager({ backLabel = "Previous", onBack, onNext, children }: PagerProps): ReactNode {
  if (!onBack && !onNext) return null;
  return (
    <nav className="row spread" aria-label="Pages">
      <span className="muted">{children}</span>
      <div className="row">
        <Button Icon={ChevronLeft} disabled={!onBack} onClick={onBack}>
          {backLabel}
        </Button>
        <Button disabled={!onNext} onClick={onNext}>
          Next <ChevronRight />
        </Button>
      </div>
    </nav>
  );
}

export function OffsetPager({ hasMore, children }: { hasMore: boolean; children?: ReactNode }): ReactNode {
  const [, set] = useFilter("offset");
  const offset = useOffset();
  const moveBy = (step: number) => () => set(offset + step > 0 ? `${offset + step}` : "");
  return (
    <Pager onBack={offset > 0 ? moveBy(-PAGE_SIZE) : undefined} onNext={hasMore ? moveBy(PAGE_SIZE) : undefined}>
      {children}
    </Pager>
  );
}
