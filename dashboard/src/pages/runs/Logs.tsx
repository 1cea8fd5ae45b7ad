import { type ReactNode, type UIEvent, useLayoutEffect, useRef } from "react";
import { Line } from "../../code/Listing";
import { Card } from "../../ui/Card";
import { plural } from "../../ui/format";

export function Logs({ lines, isRunning }: { lines: string[]; isRunning: boolean }): ReactNode {
  const view = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);

  // It follows new lines, unless the reader has scrolled back.
  useLayoutEffect(() => {
    if (isAtEnd.current && lines.length > 0) view.current?.scrollTo({ top: view.current.scrollHeight });
  }, [lines.length]);

  function onScroll({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: UIEvent): void {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24;
  }

  return (
    <Card title="Logs" aside={`${plural(lines.length, "line")}${isRunning ? " so far" : ""}`} isFlush>
      <div className="listing scrolls" role="log" aria-label="Log lines" tabIndex={0} ref={view} onScroll={onScroll}>
        {lines.map((text, index) => (
          <Line key={index} tokens={[{ text }]} numbers={[index + 1]} />
        ))}
        {lines.length === 0 && (
          <p className="line-text muted">{isRunning ? "Nothing logged yet." : "It logged nothing."}</p>
        )}
      </div>
    </Card>
  );
}
