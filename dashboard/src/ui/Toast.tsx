import { X } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Tone } from "./Badge";
import { Button } from "./Button";
import { Notice } from "./Notice";
import { Prose } from "./Text";

interface Message {
  text: string;
  tone: Tone;
}

const SHOWN_MS = 6000;
let show: ((message: Message) => void) | undefined;

export const toast = (text: string, tone: Tone = "good"): void => show?.({ text, tone });
export const toastError = (error: Error): void => toast(error.message, "bad");

/** Shows the latest message. Only good news goes away by itself. */
export function Toast(): ReactNode {
  const [message, setMessage] = useState<Message>();
  useEffect(() => {
    show = setMessage;
    if (message?.tone !== "good") return;
    const timer = setTimeout(() => setMessage(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [message]);
  const dismiss = <Button look="quiet" Icon={X} aria-label="Dismiss" onClick={() => setMessage(undefined)} />;
  return (
    <div className="toast" aria-live="polite">
      {message && (
        <Notice tone={message.tone} action={dismiss}>
          <Prose>{message.text}</Prose>
        </Notice>
      )}
    </div>
  );
}
