import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./Badge";
import { Prose, Text } from "./Text";

const ICONS = { good: CircleCheck, bad: CircleAlert, warn: TriangleAlert, info: Info, neutral: Info };

interface NoticeProps {
  tone: Tone;
  title?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, action, children }: NoticeProps): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

export function ErrorNotice({ error }: { error: Error | null }): ReactNode {
  return (
    error && (
      <Notice tone="bad">
        <Prose>{error.message}</Prose>
      </Notice>
    )
  );
}

export function Warnings({ title, warnings }: { title: string; warnings: string[] | null | undefined }): ReactNode {
  if (!warnings?.length) return null;
  return (
    <Notice tone="warn" title={title}>
      <ul className="bullets">
        {warnings.map((warning, index) => (
          <li key={index}>
            <Text>{warning}</Text>
          </li>
        ))}
      </ul>
    </Notice>
  );
}
