import { type ReactNode, useEffect, useState } from "react";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function useNow(everyMs: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

export function ExactTime({ at }: { at: string }): ReactNode {
  return <time dateTime={at}>{exact.format(new Date(at))}</time>;
}

export function TimeAgo({ at }: { at: string }): ReactNode {
  const age = useNow(30_000) - Date.parse(at);
  const unit = UNITS.find(([, ms]) => age >= ms);
  return (
    <time dateTime={at} title={exact.format(new Date(at))}>
      {unit ? `${Math.floor(age / unit[1])} ${unit[0]} ago` : "just now"}
    </time>
  );
}
