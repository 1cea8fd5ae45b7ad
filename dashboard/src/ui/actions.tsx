// Controls that carry out an action. None is shown to a role that cannot.
import * as Dialog from "@radix-ui/react-dialog";
import { type ReactNode, useState } from "react";
import { useAction } from "../api/queries";
import { roleFor, useActor, useCan } from "../api/roles";
import type { ActionName, Args, Reply } from "../api/types";
import { Button, type ButtonProps } from "./Button";
import { ActionForm, type ActionFormProps } from "./Form";
import { Notice } from "./Notice";
import { revealAsString, Text } from "./Text";
import { toast, toastError } from "./Toast";

export function announce(reply: object | string): void {
  if (typeof reply === "object" && "message" in reply)
    toast(String(reply.message), "status" in reply && reply.status !== "active" ? "warn" : "good");
}

/** Stands where a control is missing. `doing` starts the sentence. */
export function RoleNeeded({ doing, action }: { doing: string; action: ActionName }): ReactNode {
  const actor = useActor();
  return (
    actor && (
      <Notice tone="neutral">
        {doing} takes the {roleFor(action)} role. Yours is {actor.role}.
      </Notice>
    )
  );
}

interface ActionButtonProps<Name extends ActionName> extends ButtonProps {
  action: Name;
  args: Args<Name>;
  onDone?: (reply: Reply<Name>) => void;
}

export function ActionButton<Name extends ActionName>({
  action,
  args,
  onDone = announce,
  ...button
}: ActionButtonProps<Name>): ReactNode {
  const mutation = useAction(action, onDone);
  if (!useCan()(action)) return null;
  return (
    <Button isBusy={mutation.isPending} onClick={() => mutation.mutate(args, { onError: toastError })} {...button} />
  );
}

interface ActionDialogProps<Name extends ActionName> extends ActionFormProps<Name> {
  trigger: ButtonProps;
  title: string;
  description: string;
}

export function ActionDialog<Name extends ActionName>({
  trigger,
  title,
  description,
  onDone = announce,
  ...form
}: ActionDialogProps<Name>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (!useCan()(form.action)) return null;

  function finish(reply: Reply<Name>): void {
    setOpen(false);
    onDone(reply);
  }

  return (
    <Dialog.Root open={isOpen} onOpenChange={setOpen}>
      <Dialog.Trigger asChild>
        <Button {...trigger} />
      </Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Overlay className="overlay">
          <Dialog.Content className="dialog stack">
            <Dialog.Title>
              <Text>{title}</Text>
            </Dialog.Title>
            <Dialog.Description className="muted">{description}</Dialog.Description>
            <ActionForm
              {...form}
              onDone={finish}
              cancel={
                <Dialog.Close asChild>
                  <Button>Cancel</Button>
                </Dialog.Close>
              }
            />
          </Dialog.Content>
        </Dialog.Overlay>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

interface DeleteDialogProps<Name extends ActionName> {
  action: Name;
  args: Args<Name>;
  /** Completes "Delete …". */
  what: string;
  consequence: string;
  onDeleted?: () => void;
}

export function DeleteDialog<Name extends ActionName>({
  action,
  args,
  what,
  consequence,
  onDeleted,
}: DeleteDialogProps<Name>): ReactNode {
  return (
    <ActionDialog
      action={action}
      args={() => args}
      trigger={{ children: "Delete", "aria-label": `Delete ${revealAsString(what)}` }}
      title={`Delete ${what}?`}
      description={consequence}
      submit={{ look: "danger", children: "Delete" }}
      onDone={(reply) => {
        announce(reply);
        onDeleted?.();
      }}
    />
  );
}

interface RemoveDialogProps {
  action: "delete_secret" | "revoke_token" | "remove_mcp_server";
  verb: string;
  name: string;
  consequence: string;
}

/** For a table's row. */
export function RemoveDialog({ action, verb, name, consequence }: RemoveDialogProps): ReactNode {
  return (
    <ActionDialog
      action={action}
      args={() => ({ name })}
      trigger={{ children: verb, "aria-label": `${verb} ${name}` }}
      title={`${verb} ${name}?`}
      description={consequence}
      submit={{ look: "danger", children: verb }}
    />
  );
}
