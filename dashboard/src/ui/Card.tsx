import { type ReactNode, useId } from "react";

interface CardProps {
  title: ReactNode;
  /** Beside the title. */
  aside?: ReactNode;
  /** For content with padding of its own, such as a table or code. */
  isFlush?: boolean;
  children: ReactNode;
}

export function Card({ title, aside, isFlush, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside && <div className="row">{aside}</div>}
      </header>
      {isFlush ? children : <div className="stack padded">{children}</div>}
    </section>
  );
}

/** `children` say what to do next. */
export function Empty({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Labels with their values. Those without a value are left out. */
export function Facts({
  look = "list",
  facts,
}: {
  look?: "list" | "strip" | "tiles";
  facts: Record<string, ReactNode>;
}): ReactNode {
  return (
    <dl className={`facts ${look}`}>
      {Object.entries(facts).map(([label, value]) =>
        value ? (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

export function Disclosure({ summary, children }: { summary: ReactNode; children: ReactNode }): ReactNode {
  return (
    <details className="disclosure">
      <summary>{summary}</summary>
      {children}
    </details>
  );
}
