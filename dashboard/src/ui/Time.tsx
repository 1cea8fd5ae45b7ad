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

/** In the zone's own time, which may not be the reader's. */
export function ZonedTime({ at, timeZone }: { at: string; timeZone: string }): ReactNode {
  let text = exact.format(new Date(at));
  try {
    text = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", timeZone });
  } catch {
    // The server may know a zone that this browser does not.
  }
  return <time dateTime={at}>{text}</time>;
}

export function TimeUntil({ at }: { at: string }): ReactNode {
  const wait = Date.parse(at) - useNow(30_000);
  const unit = UNITS.find(([, ms]) => wait >= ms);
  return (
    <time dateTime={at} title={exact.format(new Date(at))}>
      {unit ? `in ${Math.floor(wait / unit[1])} ${unit[0]}` : "within a minute"}
    </time>
  );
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
