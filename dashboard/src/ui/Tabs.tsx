import type { ReactNode } from "react";
import { Link } from "wouter";

interface Tab {
  /** The end of its path. The first tab has none. */
  tab?: string;
  label: string;
}

interface TabsProps {
  label: string;
  base: string;
  tabs: Tab[];
  current: Tab;
}

export function Tabs({ label, base, tabs, current }: TabsProps): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ tab, label: text }) => (
        <Link key={text} href={tab ? `${base}/${tab}` : base} aria-current={tab === current.tab ? "page" : undefined}>
          {text}
        </Link>
      ))}
    </nav>
  );
}
