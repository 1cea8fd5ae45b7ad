import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { javascriptLanguage } from "@codemirror/lang-javascript";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { type ReactNode, useEffect, useRef } from "react";
import { styleNonce } from "../app/nonce";
import { HIDDEN_CHARACTER, spellCodePoint } from "../ui/Text";

function markHidden(code: number): HTMLElement {
  return Object.assign(document.createElement("mark"), {
    className: "hidden-character",
    textContent: spellCodePoint(code),
  });
}

/** Chrome would type over coloured text by writing a style attribute, which the content policy refuses. */
function typeOverSelection({ inputType, data }: InputEvent, view: EditorView): boolean {
  if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** A form control. Tab is left unbound, so that the keyboard can leave it. */
export function Editor({
  name,
  label,
  defaultValue,
}: {
  name: string;
  label: string;
  defaultValue: string;
}): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    field.current!.value = defaultValue;
    const view = new EditorView({
      parent: host.current!,
      doc: defaultValue,
      extensions: [
        EditorView.cspNonce.of(styleNonce),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.lineWrapping,
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged) field.current!.value = state.doc.toString();
        }),
        EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
        lineNumbers(),
        history(),
        indentOnInput(),
        bracketMatching(),
        highlightSpecialChars({ specialChars: HIDDEN_CHARACTER, render: markHidden }),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        javascriptLanguage,
        syntaxHighlighting(classHighlighter),
      ],
    });
    return () => view.destroy();
  }, [defaultValue, label]);
  return (
    <>
      <div className="editor" ref={host} />
      <input type="hidden" name={name} ref={field} />
    </>
  );
}
