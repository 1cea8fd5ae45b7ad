// Read-only code. Every line is in the page and wraps, so nothing can be out of sight to the right.
import { type ReactNode, useMemo } from "react";
import { lazyModule } from "../app/lazyModule";
import { formatJson } from "../ui/format";
import { Text } from "../ui/Text";
import type { Token } from "./highlight";

type Language = "javascript" | "json" | "text";

const MAX_HIGHLIGHTED_LENGTH = 100_000;
const useHighlighter = lazyModule(() => import("./highlight"));

export const withPlainLineEnds = (code: string): string => code.replaceAll("\r\n", "\n").replace(/\n$/, "");

/** The text shows at once, and gets its colours when the parser has loaded. */
export function useTokens(code: string, language: Language): Token[][] {
  const colour = useHighlighter()?.highlight;
  const isWanted = language !== "text" && code.length <= MAX_HIGHLIGHTED_LENGTH;
  return useMemo(() => {
    const plain = withPlainLineEnds(code);
    return isWanted && colour ? colour(plain, language === "json") : plain.split("\n").map((text) => [{ text }]);
  }, [code, language, isWanted, colour]);
}

interface LineProps {
  tokens: Token[] | undefined;
  numbers: (number | undefined)[];
  change?: "added" | "removed";
}

const CONTENT_TAGS = { added: "ins", removed: "del" } as const;

export function Line({ tokens, numbers, change }: LineProps): ReactNode {
  const Content = change ? CONTENT_TAGS[change] : "span";
  return (
    <div className={`line ${change ?? ""}`}>
      {numbers.map((number, index) => (
        <span key={index} className="line-number" data-number={number} aria-hidden />
      ))}
      <Content className="line-text">
        {tokens?.map(({ text, className }, index) => (
          <span key={index} className={className}>
            <Text>{text}</Text>
          </span>
        ))}
      </Content>
    </div>
  );
}

interface ListingProps {
  code: string;
  language?: Language;
  isNumbered?: boolean;
}

export function Listing({
  code,
  language = "javascript",
  isNumbered = language === "javascript",
}: ListingProps): ReactNode {
  const lines = useTokens(code, language);
  return (
    <div className="listing">
      {lines.map((tokens, index) => (
        <Line key={index} tokens={tokens} numbers={isNumbered ? [index + 1] : []} />
      ))}
    </div>
  );
}

export function Json({ value }: { value: unknown }): ReactNode {
  const code = formatJson(value);
  // An element for each line of a large result would freeze the page.
  if (code.length > MAX_HIGHLIGHTED_LENGTH)
    return (
      <div className="listing">
        <Line tokens={[{ text: code }]} numbers={[]} />
      </div>
    );
  return <Listing code={code} language="json" />;
}
