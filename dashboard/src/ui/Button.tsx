import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

export interface ButtonProps extends ComponentProps<"button"> {
  look?: "plain" | "primary" | "approve" | "danger" | "quiet";
  Icon?: LucideIcon;
  isBusy?: boolean;
}

export function Button({
  look = "plain",
  Icon,
  isBusy,
  className = "",
  disabled,
  children,
  ...rest
}: ButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={`button ${look} ${className}`}
      title={rest["aria-label"]}
      disabled={disabled || isBusy}
      {...rest}
    >
      {isBusy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}
