// Whatever a tool or an agent wrote goes through here, so that no character of it can hide or reorder another.
import type { ReactNode } from "react";

/** The same class as the server's, in the model's text.rs. */
export const HIDDEN_CHARACTER =
  /(?![\t\n]|\r\n|\ufe0e|\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const AROUND_HIDDEN = new RegExp(`(${HIDDEN_CHARACTER.source})`, "u");

export const hasHiddenCharacters = (text: string): boolean => AROUND_HIDDEN.test(text);

export const spellCodePoint = (code: number): string => `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;

/** For places that take no elements, such as an option or the window's title. */
export const revealAsString = (text: string): string =>
  text.replace(HIDDEN_CHARACTER, (hidden) => `<${spellCodePoint(hidden.codePointAt(0)!)}>`);

export function Text({ children }: { children: string | null | undefined }): ReactNode {
  return children?.split(AROUND_HIDDEN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="hidden-character" title="An invisible or direction-changing character">
        {spellCodePoint(part.codePointAt(0)!)}
      </mark>
    ),
  );
}

export function Mono({ children }: { children: string }): ReactNode {
  return (
    <code>
      <Text>{children}</Text>
    </code>
  );
}

export function Prose({ children }: { children: string | null | undefined }): ReactNode {
  return (
    <p className="prose">
      <Text>{children}</Text>
    </p>
  );
}

/** One line of it, for a table's cell. */
export function Excerpt({ children }: { children: string | null | undefined }): ReactNode {
  return (
    <span className="excerpt">
      <Text>{children}</Text>
    </span>
  );
}
