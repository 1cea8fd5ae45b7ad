import { type ReactNode, type SubmitEvent, useState } from "react";
import { useAction } from "../api/queries";
import type { ActionName, Args, Reply } from "../api/types";
import { Button, type ButtonProps } from "./Button";
import { ErrorNotice } from "./Notice";

/** Gives what the control of that name holds, or "" if there is none. */
export type ReadField = (name: string) => string;

export interface ActionFormProps<Name extends ActionName> {
  action: Name;
  /** May throw, to say what is wrong with the input. */
  args: (field: ReadField) => Args<Name> | Promise<Args<Name>>;
  submit: ButtonProps;
  onDone?: (reply: Reply<Name>) => void;
  cancel?: ReactNode;
  /** A control that gets past an error, shown beside the button. */
  remedy?: (error: Error) => ReactNode;
  children?: ReactNode;
}

export function ActionForm<Name extends ActionName>({
  action,
  args,
  submit,
  onDone,
  cancel,
  remedy,
  children,
}: ActionFormProps<Name>): ReactNode {
  const mutation = useAction(action, onDone);
  const [inputError, setInputError] = useState<Error | null>(null);

  async function onSubmit(event: SubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    try {
      mutation.mutate(await args((name) => (form.get(name) as string | null) ?? ""));
      setInputError(null);
    } catch (error) {
      setInputError(error as Error);
    }
  }

  return (
    <form className="stack" onSubmit={onSubmit}>
      {children}
      <ErrorNotice error={inputError ?? mutation.error} />
      <div className="row form-buttons">
        {cancel}
        <Button type="submit" look="primary" isBusy={mutation.isPending} {...submit} />
        {mutation.error && remedy?.(mutation.error)}
      </div>
    </form>
  );
}
